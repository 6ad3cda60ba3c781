// Running one rank under gdb, valgrind or the like.
#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

/// The words of a debugger's command, quoted as for a shell. Throws UsageError if they are not.
std::vector<std::string> parse_debugger(const std::string& command);

/// `command`, whose file is `program`, behind the debugger's. Throws UsageError if that is not installed.
std::vector<std::string> under_debugger(const Debugger& debugger, const std::string& program,
                                        const std::vector<std::string>& command, const utils::Environment& environment);

/// Has the ranks wait at start-up for as long as a person takes.
inline void wait_for_debugging(utils::Environment& environment) {
    environment.try_emplace("TENON_MCA_startup_timeout", "1000h");
}

}  // namespace tenon::tools
