// Writing parameter files that the parser reads back as they were meant.
#pragma once

#include <string>
#include <string_view>

namespace tenon::params {

/// "name = value", quoted if it must be. Throws SettingError for a value that no file can hold.
std::string setting_line(const std::string& name, const std::string& value);

/// Any text, as one line that sets nothing.
std::string comment_line(std::string_view text);

}  // namespace tenon::params
