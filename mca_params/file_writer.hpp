// Writing parameter files that the parser reads back as they were meant.
#pragma once

#include <string>
#include <string_view>

namespace tenon::params {

/// Returns the line "name = value" or "name += value", with quotes if the value needs them. Throws SettingError for a
/// value that no file can hold.
std::string setting_line(const std::string& name, const std::string& value, bool adds = false);

/// Returns `text` as a comment of one line, whatever characters it holds.
std::string comment_line(std::string_view text);

}  // namespace tenon::params
