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
Scenarios confined_scenarios();
Scenarios experiment_scenarios();
Scenarios failure_scenarios();
Scenarios fault_scenarios();
Scenarios heap_scenarios();
Scenarios pacer_scenarios();
Scenarios rdma_scenarios();
Scenarios resource_scenarios();
Scenarios stage_scenarios();
Scenarios team_scenarios();
Scenarios task_scenarios();
Scenarios blocking_scenarios();
Scenarios network_scenarios();
Scenarios flow_scenarios();

/// Returns a field of /proc/self/status, or of a file in the same format, in KiB.
inline long status_field(const std::string& name, const char* file = "/proc/self/status") {
    std::ifstream status(file);
    std::string word;
    while (status >> word && word != name + ":") {
    }
    long kibibytes = -1;
    status >> kibibytes;
    return kibibytes;
}

/// Prints one line in a single write, so that the lines of different ranks do not mix.
template <class... Parts>
void say(const Parts&... parts) {
    std::ostringstream line;
    (line << ... << parts) << '\n';
    std::cout << line.str() << std::flush;
}

}  // namespace tenon::test
