#include "base/team/rooted_unequal_call.hpp"

#include "base/progress/lost_errors.hpp"
#include "base/team/pacer.hpp"

#include <tenon/mca/coll.hpp>

#include <span>

namespace tenon::base {

RootedUnequalCall::RootedUnequalCall(TeamState& team, const detail::UnequalRequest& request, framework::Meter* meter)
    : Collective(agreed_),
      team_(team),
      agreed_{.name = name_of(request),
              .element = request.buffers.element,
              .root = request.buffers.root,
              .digest = Call::own_counts},
      gathers_(request.buffers.operation == TENON_COLL_GATHER),
      blocks_(request, team.rank(), team.size()),
      counts_(team.rank() == agreed_.root ? static_cast<std::size_t>(team.size()) : 1,
              own_block().size() / agreed_.element.size),
      meter_(meter) {}

bool RootedUnequalCall::start(const CallId& call_id) {
    if (is_blocking()) team_.pacer().begin_epoch(call_id);
    if (meter_ != nullptr) started_at_ = framework::Meter::Clock::now();
    recorder_ = team_.components().built_in_recorder();
    if (recorder_ != nullptr) {
        recorder_->begin(gathers_ ? framework::gatherv_operation : framework::scatterv_operation, framework::no_size,
                         0);
        recorder_->count(own_block().size());
    }
    routine_ = team_.rank() == agreed_.root ? run_on_root() : run_elsewhere();
    return test();
}

bool RootedUnequalCall::test() {
    using framework::Meter;
    if (!routine_.test()) return false;
    if (recorder_ != nullptr) recorder_->end();
    if (meter_ != nullptr)
        meter_->add(gathers_ ? Meter::gatherv : Meter::scatterv, own_block().size(), Meter::Clock::now() - started_at_);
    return true;
}

utils::PolledCoroutine RootedUnequalCall::run_on_root() {
    Transfers& transfers = team_.coll_queue().transfers();
    const UnequalBlocks::List& blocks = gathers_ ? blocks_.output : blocks_.input;
    const auto root = static_cast<std::size_t>(agreed_.root);
    for (std::size_t rank = 0; rank < blocks.size(); ++rank) {
        if (rank != root)
            transfers.receive(static_cast<int>(rank), std::as_writable_bytes(std::span(&counts_[rank], 1)));
    }
    co_await transfers;
    for (std::size_t rank = 0; rank < blocks.size(); ++rank) {
        const std::size_t expected = blocks[rank].size() / agreed_.element.size;
        if (counts_[rank] == expected) continue;
        throw Disagreement(
            describe_wrong_count(gathers_, static_cast<int>(rank), counts_[rank], agreed_.root, expected));
    }

    for (std::size_t rank = 0; rank < blocks.size(); ++rank) {
        if (rank == root) continue;
        if (gathers_ && !blocks[rank].empty()) transfers.receive(static_cast<int>(rank), blocks[rank]);
        transfers.send(static_cast<int>(rank), gathers_ ? std::span<std::byte>() : blocks[rank]);
    }
    gathers_ ? mca::copy(blocks[root], own_block().data()) : mca::copy(own_block(), blocks[root].data());
    co_await transfers;
}

utils::PolledCoroutine RootedUnequalCall::run_elsewhere() {
    Transfers& transfers = team_.coll_queue().transfers();
    transfers.receive(agreed_.root, gathers_ ? std::span<std::byte>() : own_block());
    transfers.send(agreed_.root, std::as_bytes(std::span(counts_)));
    co_await transfers;
    if (gathers_ && !own_block().empty()) transfers.send(agreed_.root, own_block());
    co_await transfers;
}

}  // namespace tenon::base
