// Running one rank under gdb, valgrind or the like.
#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

/// Splits the value of --debugger into words, as a shell would. Throws UsageError if it is not one command.
std::vector<std::string> parse_debugger(const std::string& command);

/// Returns the command line that runs `command`, whose executable is `program`, under the debugger. Throws UsageError
/// if the debugger is not installed.
std::vector<std::string> under_debugger(const Debugger& debugger, const std::string& program,
                                        const std::vector<std::string>& command, const utils::Environment& environment);

/// Raises the start-up timeout, unless the environment sets one, so that the ranks wait while a person debugs.
inline void wait_for_debugging(utils::Environment& environment) {
    environment.try_emplace("TENON_MCA_startup_timeout", "1000h");
}

}  // namespace tenon::tools
