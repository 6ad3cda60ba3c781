#include "base/team/experiment_switcher.hpp"

#include "base/team/experiment.hpp"
#include "base/team/team_state.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace tenon::base {
namespace {

// The chooser checks at least this often whether a block is overdue. A program may make a million calls a second in one
// phase, and a hundred in the next.
constexpr std::uint64_t most_calls_unwatched = 1024;

std::uint64_t the_higher(std::uint64_t a, std::uint64_t b) { return std::max(a, b); }

}  // namespace

SideSwitcher::~SideSwitcher() { experiment_.forget(*this); }

// The first allreduce pools the ranks' news, and ends when all have finished the block's calls. The second spreads the
// chooser's decision.
//
// A team may lead if it has rank 0 of the job, which is then its chooser, or if it has most of the job's ranks. So a
// job of a thousand small teams writes one log, and a job whose rank 0 only hands out work takes part too.
utils::PolledCoroutine SideSwitcher::change_block() {
    using Clock = std::chrono::steady_clock;
    std::array news = {experiment_.news()};
    co_await control_allreduce(team_.coll_queue().transfers(), team_.group(), news, the_higher);
    experiment_.hear(news[0]);

    std::array<std::uint64_t, 3> words{};
    if (const int first = team_.group().from_world(0); team_.rank() == std::max(first, 0)) {
        const bool may_lead = team_.size() > 1 && (first >= 0 || team_.size() > experiment_.ranks() / 2);
        const CallBlock chosen =
            experiment_.next_block(*this, may_lead, {block_, calls_after_sync_, Clock::now() - start_});
        words = {chosen.side, chosen.calls, experiment_.news()};
    }
    co_await control_allreduce(team_.coll_queue().transfers(), team_.group(), words, the_higher);
    experiment_.hear(words[2]);

    if (const CallBlock next{words[0], words[1]}; next.calls != 0) {
        if (next.side != block_.side) team_.swap_components();
        block_ = next;
        calls_after_sync_ = next.calls;
        start_ = Clock::now();
    }
    const std::uint64_t interval =
        calls_after_sync_ == CallBlock::endless ? calls_after_sync_ : std::min(calls_after_sync_, most_calls_unwatched);
    calls_after_sync_ -= interval;
    calls_until_sync_ = interval - 1;
}

}  // namespace tenon::base
