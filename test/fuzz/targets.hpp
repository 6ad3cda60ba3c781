// What is fuzzed. A target takes any bytes. It lets out only the exceptions that the product must never throw there.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::fuzz {

struct Target {
    std::string name;
    void (*run)(std::string_view input);
    std::vector<std::string> seeds;
};

Target parameter_target();
Target rules_target();
Target message_target();

inline std::vector<Target> all_targets() { return {parameter_target(), rules_target(), message_target()}; }

}  // namespace tenon::fuzz
