#pragma once

#include <tenon/mca/adapter.hpp>

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tenon::shm {

/// Reads and writes peers' private memory by cross-memory attach (CMA). Where the system forbids that, each call throws
/// mca::Declined, and the first rank of the node to find out prints a warning.
class Cma {
public:
    Cma(mca::Host host, bool enabled);

    void require_enabled() const;

    /// Returns the process id of `rank`, after a trial read has shown that the id is that rank's and that CMA is
    /// allowed.
    pid_t probe(int rank);

    void read(pid_t process, std::uintptr_t source, std::span<std::byte> target);
    void write(pid_t process, std::uintptr_t target, std::span<const std::byte> source);

private:
    /// What each rank publishes for `probe`.
    struct ProbeInfo {
        std::int64_t process;
        std::uint64_t pid_namespace;
        std::uint64_t address;  // of the owner's `token_`
        std::uint64_t token;
    };

    void check(int error, const char* call);
    [[noreturn]] void warn_and_decline(const std::string& why);

    mca::Host host_;
    bool enabled_;
    std::uint64_t token_;          // proves identity, also where /proc does not show the PID namespace
    std::atomic<bool>* reported_;  // in node memory: whether any rank has printed the warning
};

}  // namespace tenon::shm
