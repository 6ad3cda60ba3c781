#pragma once

#include "base/coll/collective.hpp"
#include "base/coll/transfers.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstdint>
#include <span>

namespace tenon::base {

using CombineWords = std::uint64_t (*)(std::uint64_t, std::uint64_t);

/// An allreduce that needs no component and no shared memory, so it is how ranks agree on everything else. With no
/// words it only shows that all ranks have made the same call.
utils::PolledCoroutine control_allreduce(Transfers& transfers, const Group& group, std::span<std::uint64_t> words = {},
                                         CombineWords combine = nullptr);

/// That, as a call of its own.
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
