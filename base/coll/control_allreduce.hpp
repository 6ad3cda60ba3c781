#pragma once

#include "base/coll/collective.hpp"
#include "base/coll/transfers.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstdint>
#include <span>
#include <utility>

namespace tenon::base {

using CombineWords = std::uint64_t (*)(std::uint64_t, std::uint64_t);

/// The built-in allreduce, in place on `words`, with which ranks agree on Tenon's own decisions. It needs no component
/// and no shared memory, so it works before those are set up. With no words, it only checks that all ranks have made
/// the same call. The coroutine must be polled from inside a Collective.
utils::PolledCoroutine control_allreduce(Transfers& transfers, const Group& group, std::span<std::uint64_t> words = {},
                                         CombineWords combine = nullptr);

/// Wraps `control_allreduce` as a call of its own in the team's CollQueue.
class ControlAllreduce final : public Collective {
public:
    ControlAllreduce(const Call& call, utils::PolledCoroutine routine)
        : Collective(call), routine_(std::move(routine)) {}

    bool start(const CallId& /*call_id*/) override { return test(); }
    bool test() override { return routine_.test(); }

private:
    utils::PolledCoroutine routine_;
};

}  // namespace tenon::base
