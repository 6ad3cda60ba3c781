// The host's side of the coll framework.
#pragma once

#include "framework/team/team_object.hpp"

#include <tenon/mca/coll.h>

#include <memory>
#include <vector>

namespace tenon::framework {

const Framework& coll_framework();

/// One rank's part of a team's collectives: it sends each call to the component that the plan has for it. `start`,
/// `test` and `wait` return true when the call is complete.
class Coll {
public:
    /// Throws Unusable. The plan must outlive it.
    Coll(const Plan& plan, const TeamBinding& binding);
    Coll(const Coll&) = delete;
    Coll& operator=(const Coll&) = delete;
    ~Coll();

    /// Throws SettingError if no component does that operation.
    bool start(const tenon_coll_call* call) {
        if (call->operation != operation_ || call->size != size_) [[unlikely]] {
            if (objects_.empty()) return serve_alone(*call);
            follow_route(*call);
        }
        return current_->start(call);
    }
    bool test() { return current_->test(); }
    bool wait() { return current_->wait(); }
    void cancel() noexcept;

private:
    using Object = TeamObject<tenon_coll_table, Coll>;

    static bool serve_alone(const tenon_coll_call& call);
    void follow_route(const tenon_coll_call& call);

    const Plan& plan_;
    std::vector<std::unique_ptr<Object>> objects_;  // none for one rank
    // The last call's. A program tends to repeat it.
    Object* current_ = nullptr;
    Operation operation_ = barrier_operation;
    std::size_t size_ = 0;
};

}  // namespace tenon::framework
