#pragma once

#include "base/collectives/collective.hpp"
#include "base/collectives/transfers.hpp"
#include "utils/routine.hpp"

#include <cstdint>
#include <span>

namespace tenon::base {

using CombineWords = std::uint64_t (*)(std::uint64_t, std::uint64_t);

/// An allreduce that needs no component and no shared memory, so it is how ranks agree on everything else. With no
/// words it only shows that all ranks have made the same call.
utils::Routine meet(Transfers& transfers, const Members& members, std::span<std::uint64_t> words = {},
                    CombineWords combine = nullptr);

/// That, as a call of its own.
class Meeting final : public Collective {
public:
    Meeting(const Call& call, utils::Routine routine) : Collective(call), routine_(std::move(routine)) {}

    bool start(const Stamp& /*stamp*/) override { return test(); }
    bool test() override { return routine_.test(); }

private:
    utils::Routine routine_;
};

}  // namespace tenon::base
