#pragma once

#include "bindings/mpi/collective.hpp"
#include "bindings/mpi/native.hpp"

#include <tenon/gathering.hpp>

#include <exception>
#include <functional>
#include <optional>
#include <string>

namespace tenon::guest {

/// Runs a collective step, such as the start-up, over a communicator. Either it succeeds on all ranks, or all learn
/// that it has failed, whichever rank throws, and whenever.
///
/// Before each allgather of the step, and once after the step, the ranks merge their states in an allreduce. So a rank
/// that has thrown meets the others in their next allgather, which then throws too.
class Agreement {
public:
    struct Failure {
        Reason reason;    ///< `no_memory` or `failure`
        std::string why;  ///< one line, on the lowest rank where the failure began; empty on the others
    };

    explicit Agreement(MPI_Comm comm);
    Agreement(const Agreement&) = delete;
    Agreement& operator=(const Agreement&) = delete;
    ~Agreement() = default;

    /// For use inside a step.
    [[nodiscard]] const Gathering& gathering() const { return gathering_; }

    /// Collective.
    std::optional<Failure> attempt(const std::function<void()>& step);

private:
    enum State : std::uint8_t { in_step = 1, done = 2, failed = 4 };

    /// Collective. Returns whether all ranks are in this state.
    [[nodiscard]] bool all_are(State state) const;

    Failure agree_on_cause(const std::exception_ptr& error) const;

    MPI_Comm comm_;
    Gathering gathering_;
    bool has_met_failure_ = false;  // an allgather of this step has found another rank out of it
};

/// The message of an exception, on one line.
std::string one_line(const std::exception& error);

}  // namespace tenon::guest
