#pragma once

#include "base/topology/cpu_set.hpp"
#include "utils/environment.hpp"

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

/// A rank's process. It leads its own process group, so that a signal also reaches the processes that it has started.
/// It stays a zombie until this object is destroyed, so that its pid cannot be reused meanwhile.
class RankProcess {
public:
    struct Launch {
        std::string program;
        std::vector<std::string> arguments;
        utils::Environment environment;
        std::array<int, 3> streams;
        base::CpuSet cpus;
        sigset_t signal_mask;
        rlimit open_files;
        int watch_list;           ///< Watchdog::list, where the child registers its group
        std::string folder = {};  ///< to start in; empty for the launcher's own
    };

    struct Ending {
        bool by_signal;
        int number;  ///< of the signal, or the exit status

        /// The exit status, as a shell reports it.
        [[nodiscard]] int status() const { return by_signal ? 128 + number : number; }
    };

    /// Throws UsageError if the program cannot be executed. The process is killed if the calling thread dies.
    explicit RankProcess(Launch launch);
    RankProcess(const RankProcess&) = delete;
    RankProcess& operator=(const RankProcess&) = delete;

    /// Kills the process group if the process still runs, and reaps the process.
    ~RankProcess();

    [[nodiscard]] pid_t id() const { return id_; }
    void signal(int number) const;

    /// Returns nullopt while the process runs.
    std::optional<Ending> ending();

private:
    pid_t id_ = -1;
    std::optional<Ending> ending_;
};

}  // namespace tenon::tools
