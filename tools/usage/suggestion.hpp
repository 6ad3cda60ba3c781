// Proposes a live experiment for a group of like jobs.
#pragma once

#include "framework/configuration.hpp"
#include "framework/size_class.hpp"

#include <optional>
#include <string>

namespace tenon::tools {

/// The calls of one operation and size class, in the jobs of one program and shape.
struct LikeCalls {
    std::string program;  ///< empty if it is not known
    int ranks;
    int nodes;
    bool is_under_mpi;
    std::string operation;
    framework::SizeClass size;
    std::string component;  ///< which has had most of their time, as the tables name it
};

/// Two lines for a site file.
struct Suggestion {
    std::string section;
    std::string setting;
};

/// Suggests the component with the highest priority, among the others that `configuration` allows for those calls.
/// Returns nothing if there is none, or if a section cannot name the program.
std::optional<Suggestion> suggest_experiment(const LikeCalls& calls, framework::Configuration& configuration);

}  // namespace tenon::tools
