#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tenon::utils {

/// Replaces a file atomically: afterwards it holds all of `text`, or else what it held before. A device, a pipe, or the
/// file that standard output or error goes to, is written to directly instead. Throws std::runtime_error.
void replace_file(const std::filesystem::path& file, std::string_view text);

/// Returns the reason why `replace_file` is sure to fail, or an empty string. Call it before a long run.
std::string why_not_replaceable(const std::filesystem::path& file);

}  // namespace tenon::utils
