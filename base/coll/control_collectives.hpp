// The built-in collectives with which ranks agree on Tenon's own decisions. They need no component and no shared
// memory, so they work before those are set up. Each is a coroutine, which must be polled from inside a Collective.
#pragma once

#include "base/coll/collective.hpp"
#include "base/coll/transfers.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstdint>
#include <span>
#include <utility>

namespace tenon::base {

using CombineWords = std::uint64_t (*)(std::uint64_t, std::uint64_t);

/// An allreduce in place on `words`. With no words, it only checks that all ranks have made the same call.
utils::PolledCoroutine control_allreduce(Transfers& transfers, const Group& group, std::span<std::uint64_t> words = {},
                                         CombineWords combine = nullptr);

/// An allgather. `words` has a block of equal size for each rank, and this rank's is filled in. A rank sends and
/// receives log P messages, with P - 1 blocks in all.
utils::PolledCoroutine control_allgather(Transfers& transfers, const Group& group, std::span<std::uint64_t> words);

/// Wraps such a coroutine as a call of its own in the team's CollQueue.
class ControlCall final : public Collective {
public:
    ControlCall(const Call& call, utils::PolledCoroutine routine) : Collective(call), routine_(std::move(routine)) {}

    bool start(const CallId& /*call_id*/) override { return test(); }
    bool test() override { return routine_.test(); }

private:
    utils::PolledCoroutine routine_;
};

}  // namespace tenon::base
