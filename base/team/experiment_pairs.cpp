#include "base/team/experiment_pairs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace tenon::base {
namespace {

constexpr std::uint64_t pairs_per_doubling = 1000;

// The guard's test needs seven pairs. A side is dropped sooner if it has taken twice as long as the other, and has lost
// the time of this many blocks, and more than a hiccup of the machine would cost.
constexpr double most_blocks_lost = 50;
constexpr BlockPairs::Seconds most_time_lost{2};

}  // namespace

std::uint64_t calls_for(BlockPairs::Seconds wanted, std::uint64_t calls, BlockPairs::Seconds taken) {
    const double factor = std::min(wanted / std::max(taken, BlockPairs::Seconds(1e-9)), 8.0);
    const auto next = static_cast<std::uint64_t>(std::clamp(factor * static_cast<double>(calls), 1.0, 1e12));
    return next < 12 ? next : next - next % 12;
}

BlockPairs::BlockPairs(Options options)
    : options_(std::move(options)),
      guards_{utils::EProcess(std::log1p(options_.guard)), utils::EProcess(std::log1p(options_.guard))} {}

CallBlock BlockPairs::start_over() {
    pair_number_ += pair_number_ == 0 || is_sized_ ? 1 : 0;
    is_second_ = is_sized_ = false;
    return {options_.random() % 2, 1};
}

// Whether a pair counts is settled before it runs, so its own times play no part in that.
CallBlock BlockPairs::next(const CallBlock& last, Seconds taken) {
    if (is_sized_) options_.log(pair_number_, last, taken);
    is_second_ = !is_second_;
    if (is_second_) {
        first_time_ = taken;
        return {1 - last.side, last.calls};
    }
    if (is_sized_) {
        count_pair(last.side, taken);
        if (const CallBlock ending = decide(); ending.calls != 0) return ending;
    }
    const Seconds usual = (first_time_ + taken) / 2;
    is_sized_ |= usual * 8 >= options_.block_time;
    return {options_.random() % 2, calls_for(options_.block_time, last.calls, usual)};
}

void BlockPairs::count_pair(std::size_t second_side, Seconds second_time) {
    times_.at(second_side) += second_time;
    times_.at(1 - second_side) += first_time_;
    const double b_over_a = std::log(second_side == 1 ? second_time / first_time_ : first_time_ / second_time);
    test_.add(b_over_a);
    guards_[0].add(-b_over_a);
    guards_[1].add(b_over_a);
    ++pair_number_;
    if (++pairs_ % pairs_per_doubling == 0) options_.block_time *= 2;
}

std::string BlockPairs::why_dropped(std::size_t side) const {
    const char name = side == 0 ? 'a' : 'b';
    if (guards_.at(side).shows_above())
        return fmt::format("{} is more than {:.3g}% slower", name, 100 * options_.guard);
    const Seconds other = times_.at(1 - side);
    const Seconds lost = times_.at(side) - other;
    if (lost <=
        std::max({std::max(1.0, options_.guard) * other, most_blocks_lost * options_.block_time, most_time_lost}))
        return {};
    return fmt::format("{} has taken {:.3g} s more than the other side", name, lost.count());
}

// Returns a block of 0 calls if the experiment goes on.
CallBlock BlockPairs::decide() {
    const utils::Verdict verdict = test_.verdict();
    const bool has_worse_total =
        verdict != utils::Verdict::no_difference && (times_[1] < times_[0]) != (verdict == utils::Verdict::b);
    if (options_.keeps_winner && verdict != utils::Verdict::inconclusive && !has_worse_total) {
        why_ended_ = "it has a verdict";
        return {verdict == utils::Verdict::b ? 1U : 0U, CallBlock::endless};
    }
    for (std::size_t side = 0; side < 2; ++side) {
        if (options_.guard == 0 || !options_.may_drop.at(side)) continue;
        why_ended_ = why_dropped(side);
        if (!why_ended_.empty()) return {1 - side, CallBlock::endless};
    }
    return {};
}

}  // namespace tenon::base
