#include "base/teams/team_barrier.hpp"

#include "base/runtime/job.hpp"
#include "base/teams/team_state.hpp"
#include "utils/string_list.hpp"

#include <tenon/error.hpp>
#include <tenon/mca/adapter.hpp>

#include <fmt/core.h>

namespace tenon::base {

TeamBarrier::TeamBarrier(TeamState& team, const tenon_team_shape& shape)
    : memory_(team.job().memory()),
      engine_(team.job().engine()),
      shape_(shape),
      selection_(
          team.job().configuration(), framework::barrier_framework(), "the world team",
          [this](framework::Component& component) { return framework::query_barrier(component, shape_).priority; }) {
    services_.header = {sizeof services_, TENON_TEAM_MAJOR, TENON_TEAM_MINOR};
    services_.context = this;
    services_.shape = &shape_;
    services_.rank = team.rank();
    services_.signal = signal;

    // Ranks may have different components installed, so all follow the order of one.
    for (const std::string& name : utils::unpack(team.share_text(utils::pack(selection_.ranked()), 0))) {
        if (try_candidate(team, name)) return;
    }
    selection_.fail();
}

bool TeamBarrier::try_candidate(TeamState& team, const std::string& name) {
    // Runs a step on every rank. If one declines, so do all.
    const auto all_accept = [&](const auto& step) {
        std::string reason;
        try {
            step();
        } catch (const framework::Declined& declined) {
            reason = declined.what();
        }
        const auto objection = team.first_objection(reason);
        if (objection) selection_.decline(name, fmt::format("on rank {}, {}", objection->rank, objection->reason));
        return !objection;
    };
    if (!all_accept([&] { flag_count_ = framework::query_barrier(selection_.willing(name), shape_).flags; }))
        return false;

    flags_ = allocate_block(team, flag_count_, detail::ElementType::of<tenon_flag>(), alignof(tenon_flag));
    services_.flags = reinterpret_cast<const tenon_flag*>(memory_.mapped(team.rank()) + flags_.offset);
    framework::Component& component = selection_.willing(name);
    host_ = component.host().table();
    if (all_accept([&] { barrier_.emplace(component, services_); })) {
        selection_.choose(name);
        return true;
    }
    barrier_.reset();
    release_block(team.job(), flags_, team.next_serial());
    return false;
}

tenon_status TeamBarrier::signal(const tenon_team* services, std::int32_t rank, std::uint32_t flag,
                                 std::uint64_t value) {
    const auto& self = *static_cast<const TeamBarrier*>(services->context);
    if (rank < 0 || rank >= self.shape_.ranks || flag >= self.flag_count_) [[unlikely]] {
        return self.host_->fail(self.host_, TENON_ERROR, "it signalled a rank or a flag that is out of range");
    }
    return mca::detail::guard(
        self.host_, [&] { self.memory_.signal(rank, self.flags_.offset + flag * sizeof(tenon_flag), value); });
}

void TeamBarrier::pass(std::uint64_t step) {
    if (is_cancelled_) [[unlikely]] {
        engine_.wait({Activity::barrier, step}, [this] { return !engine_.has_failure(); });
        throw Error("an earlier barrier of this team has failed");
    }
    framework::Barrier& barrier = barrier_.value();
    try {
        if (!barrier.start(++number_) && !barrier.wait()) {
            engine_.wait({Activity::barrier, step}, [&] { return barrier.test(); });
        } else if (number_ % 64 == 0) {
            engine_.poll_messages();  // even a rank that is always last to arrive must pass on what others tell it
        }
    } catch (...) {
        is_cancelled_ = true;
        barrier.cancel();
        throw;
    }
}

}  // namespace tenon::base
