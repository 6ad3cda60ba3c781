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

/// A rank's process, at the head of a process group of its own, so that a signal also reaches what it has started. It
/// stays a zombie until this object goes, so that its id is nobody else's meanwhile.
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
        int watch_list;           ///< the Watchdog's
        std::string folder = {};  ///< to start in; empty for the launcher's own
    };

    struct Ending {
        bool by_signal;
        int number;  ///< of the signal, or the exit status

        /// As a shell gives it.
        [[nodiscard]] int status() const { return by_signal ? 128 + number : number; }
    };

    /// Throws UsageError if the program cannot be executed. The process is killed if the calling thread dies.
    explicit RankProcess(Launch launch);
    RankProcess(const RankProcess&) = delete;
    RankProcess& operator=(const RankProcess&) = delete;

    /// Kills it if it still runs.
    ~RankProcess();

    [[nodiscard]] pid_t id() const { return id_; }
    void signal(int number) const;

    /// Nothing while it runs.
    std::optional<Ending> ending();

private:
    pid_t id_ = -1;
    std::optional<Ending> ending_;
};

}  // namespace tenon::tools
