#pragma once

#include "base/coll/collective.hpp"
#include "base/coll/unequal_blocks.hpp"
#include "base/team/team_state.hpp"
#include "framework/meter.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstdint>
#include <vector>

namespace tenon::base {

/// A gatherv or a scatterv. Only the root knows the counts, so no other rank could forward a block, and each travels
/// straight between the root and its rank. No coll component takes part.
///
///     rank -> root   the count of the rank's own buffer
///     the root compares all of them with its own counts, and fails the call if one differs
///
///     scatterv:  root -> rank   the block, which may be empty
///     gatherv:   root -> rank   an empty message, as a CTS
///                rank -> root   the block, unless it is empty
///
/// So no rank ends the call, and no output is written, before all ranks are known to agree.
class RootedUnequalCall final : public Collective {
public:
    /// Throws UsageError if the arguments are invalid. `meter` is null unless the job has a usage summary.
    RootedUnequalCall(TeamState& team, const detail::UnequalRequest& request, framework::Meter* meter);

    bool start(const CallId& call_id) override;
    bool test() override;

private:
    /// This rank's input in a gatherv, and its output in a scatterv.
    [[nodiscard]] std::span<std::byte> own_block() const { return (gathers_ ? blocks_.input : blocks_.output).front(); }

    utils::PolledCoroutine run_on_root();
    utils::PolledCoroutine run_elsewhere();

    TeamState& team_;
    Call agreed_;
    bool gathers_;
    UnequalBlocks blocks_;
    // On the root, the count that each rank has sent. Elsewhere, only this rank's own. It is no local variable of the
    // coroutine, because peers may still read it after that has thrown.
    std::vector<std::uint64_t> counts_;
    framework::CallRecorder* recorder_ = nullptr;
    framework::Meter* meter_;
    framework::Meter::Clock::time_point started_at_;
    utils::PolledCoroutine routine_;
};

}  // namespace tenon::base
