#pragma once

#include <tenon/mca/adapter.hpp>

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace tenon::shm {

/// Reaches peers' ordinary memory by cross-memory attach, where the system allows that. Each call throws mca::Declined
/// where it does not, and the first such refusal on the node is reported.
class Cma {
public:
    Cma(mca::Host host, bool enabled);

    void require_enabled() const;

    /// The process of `rank`, after a real read has shown that it is that rank and that it may be read.
    pid_t probe(int rank);

    void read(pid_t process, std::uintptr_t source, std::span<std::byte> target);
    void write(pid_t process, std::uintptr_t target, std::span<const std::byte> source);

private:
    struct Card {
        std::int64_t process;
        std::uint64_t address;  // of the owner's `token_`
        std::uint64_t token;
    };

    void check(int error, const char* call);
    [[noreturn]] void refuse(const std::string& why);

    mca::Host host_;
    bool enabled_;
    std::uint64_t token_;  // a process id means another process in another namespace, so the id alone proves nothing
    std::atomic<bool>* reported_;
};

}  // namespace tenon::shm
