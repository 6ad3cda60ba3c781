// Small programs that the system tests run as jobs: `scenario NAME ARGUMENT...`.
#pragma once

#include <tenon/tenon.hpp>

#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace tenon::test {

using Arguments = std::vector<std::string>;
using Scenarios = std::map<std::string, int (*)(const Arguments&)>;

Scenarios startup_scenarios();
Scenarios failure_scenarios();
Scenarios fault_scenarios();
Scenarios pacer_scenarios();
Scenarios resource_scenarios();
Scenarios stage_scenarios();
Scenarios team_scenarios();
Scenarios task_scenarios();
Scenarios network_scenarios();

/// Of /proc/self/status, in KiB.
inline long status_field(const std::string& name, const char* file = "/proc/self/status") {
    std::ifstream status(file);
    std::string word;
    while (status >> word && word != name + ":") {
    }
    long kibibytes = -1;
    status >> kibibytes;
    return kibibytes;
}

/// One whole line, at once.
template <class... Parts>
void say(const Parts&... parts) {
    std::ostringstream line;
    (line << ... << parts) << '\n';
    std::cout << line.str() << std::flush;
}

}  // namespace tenon::test
