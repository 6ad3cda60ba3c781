// The host's side of the barrier framework.
#pragma once

#include "framework/team/team_object.hpp"

#include <tenon/mca/barrier.h>

#include <cstdint>

namespace tenon::framework {

const Framework& barrier_framework();

/// One rank's part of a team's barrier. `start`, `test` and `wait` return true when it is complete.
class Barrier {
public:
    /// Throws Unusable if a component cannot create its object. `plan` must outlive the barrier.
    Barrier(const Plan& plan, const TeamBinding& binding);
    Barrier(const Barrier&) = delete;
    Barrier& operator=(const Barrier&) = delete;
    ~Barrier();

    /// The unused parameter gives this the signature of Coll::start, so that either can be a composite's child.
    bool start(const tenon_coll_call* /*none*/ = nullptr) { return object_.start(++number_); }
    bool test() { return object_.test(); }
    bool wait() { return object_.wait(); }
    void cancel() noexcept;

    /// The number of the barrier that was started last, counting from 1.
    [[nodiscard]] std::uint64_t number() const { return number_; }

    /// The round that a pending barrier has reached, or 0 if the component does not report rounds.
    [[nodiscard]] std::uint32_t round() const { return object_.round(); }

    /// Names the components in which the last barrier is pending.
    [[nodiscard]] std::string describe_at_work() const;

private:
    std::uint64_t number_ = 0;
    TeamObject<tenon_barrier_table, Barrier> object_;
};

}  // namespace tenon::framework
