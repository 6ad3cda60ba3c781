#include "framework/validation/completion_validator.hpp"

#include <fmt/core.h>

namespace tenon::framework {

CompletionValidator::StandIn& CompletionValidator::begin(const char* entry, tenon_completion* completion) {
    const std::scoped_lock lock(mutex_);
    StandIn& stand_in = stand_ins_.take();
    stand_in = {{on_done}, this, completion, entry};
    pending_[completion] = &stand_in;
    return stand_in;
}

void CompletionValidator::on_done(tenon_completion* stand_in, tenon_status status) {
    auto& one = *static_cast<StandIn*>(stand_in);
    CompletionValidator& self = *one.validator;
    const std::scoped_lock lock(self.mutex_);
    if (one.state == State::done) self.halt_for(one, "twice");
    if (one.state == State::not_pending) self.halt_for(one, "though that had not returned TENON_PENDING");
    if (one.state == State::cancelled) self.halt_for(one, "after `cancel_data`");
    if (self.is_halted_) self.halt_for(one, "after `halt`");
    if (status == TENON_PENDING || status == TENON_RETRY) self.halt_for(one, "with a status that does not end it");
    tenon_completion* const real = one.real;
    self.end(one, State::done);
    real->done(real, status);  // under the lock, so that `cancel` does not return while it runs
}

tenon_status CompletionValidator::note_return(StandIn& stand_in, tenon_status status) {
    if (status == TENON_PENDING) return status;
    const std::scoped_lock lock(mutex_);
    if (stand_in.state == State::done) halt_for(stand_in, "though that had not returned TENON_PENDING");
    end(stand_in, State::not_pending);
    return status;
}

CompletionValidator::StandIn* CompletionValidator::find(const tenon_completion* completion) {
    const std::scoped_lock lock(mutex_);
    const auto found = pending_.find(completion);
    return found == pending_.end() ? nullptr : found->second;
}

void CompletionValidator::note_cancelled(StandIn& stand_in) {
    const std::scoped_lock lock(mutex_);
    if (stand_in.state == State::pending) end(stand_in, State::cancelled);
}

void CompletionValidator::note_halt() {
    const std::scoped_lock lock(mutex_);
    is_halted_ = true;
}

void CompletionValidator::end(StandIn& stand_in, State state) {
    stand_in.state = state;
    pending_.erase(stand_in.real);
    stand_ins_.retire(stand_in);
}

void CompletionValidator::halt_for(const StandIn& stand_in, const std::string& when) const {
    transport_.halt_for(
        fmt::format("has called `done` for a {} {}", stand_in.entry, when),
        "transport.h, tenon_completion: `done` is called once, and only for an operation that is pending");
}

}  // namespace tenon::framework
