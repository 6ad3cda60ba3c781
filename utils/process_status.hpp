#pragma once

#include <sys/types.h>

#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace tenon::utils {

/// A process's state and parent, from /proc/PID/stat.
struct ProcessStatus {
    /// Nothing if there is no such process.
    static std::optional<ProcessStatus> of(pid_t process) {
        std::string line;
        std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), line, '\0');
        std::istringstream fields(line.substr(line.rfind(')') + 1));  // the command name may contain ')' too
        ProcessStatus status;
        return fields >> status.state >> status.parent ? std::optional(status) : std::nullopt;
    }

    /// Whether a signal or a debugger has stopped the process.
    [[nodiscard]] bool is_stopped() const { return state == 'T' || state == 't'; }

    char state = '?';
    pid_t parent = 0;
};

}  // namespace tenon::utils
