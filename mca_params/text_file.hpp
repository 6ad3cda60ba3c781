// Reads text files in the encodings and with the line ends that common editors save.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::params {

inline constexpr std::size_t largest_file = std::size_t{1} << 20;

/// The file's bytes. Throws SettingError if it cannot be read, is no regular file, or is above `largest_file`.
std::string read_file(const std::filesystem::path& path);

/// Converts UTF-8 or UTF-16 with any line ends to UTF-8 with \n line ends. It removes byte-order marks, zero-width
/// spaces and DOS end-of-file marks, and turns no-break spaces into spaces. Throws SettingError, naming `file` and its
/// `kind`, if the bytes are not text.
std::string decode_text(std::string_view bytes, std::string_view file, std::string_view kind = "parameter file");

}  // namespace tenon::params
