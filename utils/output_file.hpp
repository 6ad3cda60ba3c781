#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::utils {

/// The file has all of `text` afterwards, or else what it had before. Throws std::runtime_error.
void replace_file(const std::filesystem::path& file, std::string_view text);

/// Why `replace_file` is sure to fail, or nothing. Ask before a long run.
std::string why_not_replaceable(const std::filesystem::path& file);

}  // namespace tenon::utils
