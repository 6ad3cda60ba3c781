#pragma once

#include "utils/mpi_link.hpp"

#include <cstdint>
#include <vector>

namespace tenon::base {

/// The MPI beneath whose program a job runs, under `tenon mpi`. Such a job is a guest. The program's threads enter it
/// only from inside MPI calls, so they may call the MPI at any thread level.
class HostMpi {
public:
    /// How often the MPI has taken one kind of call for one reason.
    struct LeftCalls {
        const char* operation;
        const char* reason;
        std::uint64_t calls;
    };

    /// Lets the MPI move its own messages. Only a thread of the program may call this.
    virtual void poll() noexcept = 0;

    virtual utils::MpiLink& link() = 0;

    /// For the usage summary. The list has the same entries on all ranks, apart from the counts.
    [[nodiscard]] virtual std::vector<LeftCalls> left_calls() const = 0;

protected:
    ~HostMpi() = default;
};

}  // namespace tenon::base
