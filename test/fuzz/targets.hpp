// The fuzz targets. Each accepts any bytes and catches the errors that bad input should cause, so an exception that
// escapes is a bug.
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
Target tcp_target();

inline std::vector<Target> all_targets() {
    return {parameter_target(), rules_target(), message_target(), tcp_target()};
}

}  // namespace tenon::fuzz
