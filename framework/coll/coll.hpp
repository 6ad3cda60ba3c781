// The host's side of the coll framework.
#pragma once

#include "framework/team/team_object.hpp"

#include <tenon/mca/coll.h>

#include <memory>
#include <vector>

namespace tenon::framework {

const Framework& coll_framework();

/// One rank's part of a team's collectives: it dispatches each call to the component that the plan selects for that
/// operation and size. `start`, `test` and `wait` return true when the call is complete.
class Coll {
public:
    /// Throws Unusable if a component cannot create its object. `plan` must outlive this object.
    Coll(const Plan& plan, const TeamBinding& binding);
    Coll(const Coll&) = delete;
    Coll& operator=(const Coll&) = delete;
    ~Coll();

    /// Throws SettingError if no component does that operation.
    bool start(const tenon_coll_call* call) {
        if (call->operation != operation_ || call->size != size_) [[unlikely]] {
            if (objects_.empty()) return run_on_one_rank(*call);
            select_component(*call);
        }
        return current_->start(call);
    }
    bool test() { return current_->test(); }
    bool wait() { return current_->wait(); }
    void cancel() noexcept;

    /// Names the components in which the last call is pending.
    [[nodiscard]] std::string describe_at_work() const;

private:
    using Object = TeamObject<tenon_coll_table, Coll>;

    static bool run_on_one_rank(const tenon_coll_call& call);
    void select_component(const tenon_coll_call& call);

    const Plan& plan_;
    std::vector<std::unique_ptr<Object>> objects_;  // parallel to Plan::instances; empty for a team of one rank
    // The component, operation and size of the last call. Programs tend to repeat a call, which then needs no lookup.
    Object* current_ = nullptr;
    Operation operation_ = barrier_operation;
    std::size_t size_ = 0;
};

}  // namespace tenon::framework
