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
    Coll(const Plan& plan, const Seat& seat);
    Coll(const Coll&) = delete;
    Coll& operator=(const Coll&) = delete;
    ~Coll();

    /// Throws SettingError if no component does that operation.
    bool start(const tenon_coll_call* call) {
        if (objects_.empty()) [[unlikely]]
            return serve_alone(*call);
        current_ = nullptr;
        const int post = plan_.route(call->operation, call->size).post;
        if (post == Route::nowhere) [[unlikely]]
            refuse(*call);
        current_ = objects_[static_cast<std::size_t>(post)].get();
        return current_->start(call);
    }
    bool test() { return current_->test(); }
    bool wait() { return current_->wait(); }
    void cancel() noexcept;

private:
    using Object = TeamObject<tenon_coll_table, Coll>;

    static bool serve_alone(const tenon_coll_call& call);
    [[noreturn]] void refuse(const tenon_coll_call& call) const;

    const Plan& plan_;
    std::vector<std::unique_ptr<Object>> objects_;  // none for one rank
    Object* current_ = nullptr;
};

}  // namespace tenon::framework
