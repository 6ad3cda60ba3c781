// The host's side of the barrier framework.
#pragma once

#include "framework/component.hpp"

#include <tenon/mca/barrier.h>

#include <cstdint>

namespace tenon::framework {

const Framework& barrier_framework();

/// Throws Declined.
tenon_barrier_offer query_barrier(Component& component, const tenon_team_shape& shape);

/// One rank's part of a team's barrier. `start`, `test` and `wait` return true when it is complete.
class Barrier {
public:
    /// Throws Declined.
    Barrier(Component& component, const tenon_team& team);
    Barrier(const Barrier&) = delete;
    Barrier& operator=(const Barrier&) = delete;
    ~Barrier() { table_.destroy(instance_); }

    bool start(std::uint64_t number) { return done(table_.start(instance_, number), "start"); }
    bool test() { return done(table_.test(instance_), "test"); }
    bool wait() { return done(table_.wait(instance_), "wait"); }
    void cancel() noexcept { table_.cancel(instance_); }

private:
    bool done(tenon_status status, const char* entry) const {
        return component_.ok_unless(TENON_PENDING, status, entry);
    }

    Component& component_;
    const tenon_barrier_table table_;
    void* instance_ = nullptr;
};

}  // namespace tenon::framework
