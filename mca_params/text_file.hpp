// Reading a text file as editors really save one.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::params {

inline constexpr std::size_t largest_file = std::size_t{1} << 20;

/// The file's bytes. Throws SettingError if it cannot be read, is no regular file, or is above `largest_file`.
std::string read_file(const std::filesystem::path& path);

/// UTF-8 with \n line ends, from UTF-8 or UTF-16 with any line ends. Byte-order marks and other invisible characters
/// go, and no-break spaces become spaces. Throws SettingError, naming `file`, if it is not text.
std::string decode_text(std::string_view bytes, std::string_view file);

}  // namespace tenon::params
