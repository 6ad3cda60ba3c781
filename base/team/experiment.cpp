#include "base/team/experiment.hpp"

#include "base/team/team_state.hpp"
#include "utils/hash.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace tenon::base {
namespace {

// Other teams use blocks this many times shorter than the world team's, so they follow a change of side soon.
constexpr double team_blocks_per_world_block = 8;

/// Returns how many calls make a block last about `wanted`, given that `calls` took `taken`. It rounds down to a
/// multiple of 12, so that a block holds whole iterations of a program that makes 2, 3, 4, 6 or 12 calls in each.
std::uint64_t calls_for(Experiment::Seconds wanted, std::uint64_t calls, Experiment::Seconds taken) {
    const double factor = std::min(wanted / std::max(taken, Experiment::Seconds(1e-9)), 8.0);
    const auto next = static_cast<std::uint64_t>(std::clamp(factor * static_cast<double>(calls), 1.0, 1e12));
    return next < 12 ? next : next - next % 12;
}

void add_pair(utils::PairedTest& test, std::array<Experiment::Seconds, 2>& times, std::size_t second_side,
              Experiment::Seconds first, Experiment::Seconds second) {
    times.at(second_side) += second;
    times.at(1 - second_side) += first;
    test.add(std::log(second_side == 1 ? second / first : first / second));
}

}  // namespace

std::unique_ptr<Experiment> Experiment::of(const Inputs& inputs) {
    const params::Registry& parameters = inputs.configuration.parameters();
    const bool is_asked_for = !parameters["experiment_a"].text.empty() || !parameters["experiment_b"].text.empty();
    return is_asked_for ? std::make_unique<Experiment>(inputs) : nullptr;
}

Experiment::Experiment(const Inputs& inputs)
    : block_time_(inputs.configuration.parameters()["experiment_block_time"].duration()),
      keeps_winner_(inputs.configuration.parameters()["experiment_keep_winner"].boolean()) {
    for (std::size_t index = 0; index < sides_.size(); ++index) {
        configurations_.at(index) =
            configure_side(index, inputs.configuration, inputs.launch_folder, inputs.environment, sides_.at(index));
        configurations_.at(index)->catalog().join(inputs.services, inputs.is_metered);
    }
    if (inputs.rank != 0) return;
    log_ = std::make_unique<BlockLog>(inputs.configuration.parameters().at("experiment_log"), inputs.launch_folder,
                                      sides_, inputs.ranks);
}

void Experiment::check_agreement(TeamState& world) const {
    const std::uint64_t own = utils::mix(utils::mix(0, describe(sides_[0])), describe(sides_[1]));
    const auto [most, inverse_of_least] = world.allreduce_max(std::array{own, ~own}, {.name = "start-up"});
    if (most != ~inverse_of_least)
        throw SettingError("the files that experiment_a or experiment_b name differ from node to node");
}

// A pair counts only once an earlier pair has shown that the block length is about right. The pair's own times play no
// part in that decision.
CallBlock Experiment::next_for_world(const CallBlock& last, Seconds taken) {
    was_first_of_pair_ = is_first_of_pair_ && last.calls != 0;
    was_pair_counted_ = is_pair_counted_ && last.calls != 0;
    is_first_of_pair_ = !was_first_of_pair_;
    if (was_first_of_pair_) return {1 - last.side, last.calls};

    // Include the pair that ends here. It is about to be logged, and the log must give the same verdict.
    auto test = test_;
    auto times = times_;
    if (was_pair_counted_) add_pair(test, times, last.side, first_time_, taken);
    const utils::Verdict verdict = test.verdict();
    const bool has_worse_total =
        verdict != utils::Verdict::no_difference && (times[1] < times[0]) != (verdict == utils::Verdict::b);
    if (verdict != utils::Verdict::inconclusive && !has_worse_total && keeps_winner_)
        return {verdict == utils::Verdict::b ? 1U : 0U, CallBlock::endless};
    const Seconds usual = (first_time_ + taken) / 2;
    is_pair_counted_ = is_sized_ = last.calls != 0 && (is_sized_ || usual * 8 >= block_time_);
    return {utils::random_token() % 2, last.calls == 0 ? 1 : calls_for(block_time_, last.calls, usual)};
}

CallBlock Experiment::start_over() {
    ++pair_number_;
    is_sized_ = false;
    return next_for_world({}, {});
}

CallBlock Experiment::next_for_another_team(const CallBlock& last, Seconds taken) const {
    if (has_ended_) return {current_side_, CallBlock::endless};
    return {current_side_,
            last.calls == 0 ? 1 : calls_for(block_time_ / team_blocks_per_world_block, last.calls, taken)};
}

void Experiment::change_block(const CallBlock& last, Seconds taken, const CallBlock& next) {
    current_side_ = next.side;
    has_ended_ = next.calls == CallBlock::endless;
    if (!log_) return;
    if (was_pair_counted_) count_block(last, taken);
    if (was_first_of_pair_) first_time_ = taken;
    if (has_ended_) {
        utils::report(fmt::format("the experiment ends after {} pairs of blocks, and the job stays with {}: {}.",
                                  pairs_, side_names.at(next.side), describe(sides_.at(next.side))));
    }
}

void Experiment::count_block(const CallBlock& block, Seconds taken) {
    log_->add(pair_number_, block.side, block.calls, taken.count());
    if (was_first_of_pair_) return;
    ++pairs_;
    ++pair_number_;
    add_pair(test_, times_, block.side, first_time_, taken);
}

void Experiment::conclude(Seconds job_time) const {
    if (!log_) return;
    utils::report(pairs_ == 0
                      ? "the experiment has logged no pair of blocks, since the world team made too few collective "
                        "calls. Lower experiment_block_time, or use `tenon ab`."
                      : fmt::format("the experiment has logged {} pairs of blocks, which cover {:.0f}% of the job's "
                                    "time. For the verdict: tenon ab --from {}",
                                    pairs_, 100 * (times_[0] + times_[1]) / job_time,
                                    utils::quote(log_->path().native())));
}

}  // namespace tenon::base
