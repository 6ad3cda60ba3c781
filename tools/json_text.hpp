// JSON as text. Bytes that are not UTF-8, which names of files may have, become U+FFFD.
#pragma once

#include <string>

namespace tenon::tools {

/// With no line break.
template <class Json>
std::string json_line(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Indented, and with a line break at its end.
template <class Json>
std::string json_page(const Json& value) {
    return value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace tenon::tools
