// Converts arguments and environment variables to the arrays that execve takes.
#pragma once

#include "utils/environment.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

inline std::vector<std::string> variables_of(const utils::Environment& environment) {
    std::vector<std::string> variables;
    for (const auto& [name, value] : environment) variables.push_back(std::string(name).append("=").append(value));
    return variables;
}

inline std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& string : strings) pointers.push_back(string.data());
    pointers.push_back(nullptr);
    return pointers;
}

}  // namespace tenon::tools
