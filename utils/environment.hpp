#pragma once

#include <unistd.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tenon::utils {

/// A copy of a process's variables, so that code which depends on them can be tested, or run for a child.
using Environment = std::map<std::string, std::string, std::less<>>;

/// Parses a null-terminated array of NAME=VALUE strings.
inline Environment read_environment(const char* const* entries = environ) {
    Environment variables;
    for (; entries != nullptr && *entries != nullptr; ++entries) {
        const std::string_view entry = *entries;
        if (const std::size_t equals = entry.find('='); equals != std::string_view::npos) {
            variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
        }
    }
    return variables;
}

/// Empty if the variable is not set.
inline std::string value_of(const Environment& variables, std::string_view name) {
    const auto found = variables.find(name);
    return found == variables.end() ? "" : found->second;
}

}  // namespace tenon::utils
