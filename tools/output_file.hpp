#pragma once

#include <filesystem>
#include <string_view>

namespace tenon::tools {

/// The file has all of `text` afterwards, or else what it had before. Throws Error.
void replace_file(const std::filesystem::path& file, std::string_view text);

/// Throws UsageError now, if `replace_file` is sure to fail after a long run.
void require_replaceable(const std::filesystem::path& file);

}  // namespace tenon::tools
