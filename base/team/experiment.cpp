#include "base/team/experiment.hpp"

#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace tenon::base {
namespace {

// The word of news has the side in its lowest bit, and above that a logical clock, which each led block advances.
constexpr std::uint64_t has_ended_bit = std::uint64_t{1} << 63;

// A following team's blocks are this many times shorter, so that it follows a change of side soon.
constexpr double following_blocks_per_block = 8;

// A block that has lasted this many times too long is given up, as is a leader that has been silent for so long.
constexpr double overdue_factor = 8;

bool lacks_an_operation(const framework::Plan* plan) {
    return std::ranges::any_of(plan->routes, [](const std::vector<framework::SizeRule>& routes) {
        return std::ranges::count(routes, framework::SizeRule::nowhere, &framework::SizeRule::instance) != 0;
    });
}

std::string first_fallback(const framework::Plan& plan) {
    for (const auto& fallbacks : {plan.selection.quiet_fallbacks(), plan.quiet_fallbacks, plan.fallbacks}) {
        if (!fallbacks.empty()) return fallbacks.front();
    }
    return {};
}

}  // namespace

Experiment::Experiment(ExperimentTerms terms, Configurations configurations, ExperimentContext context)
    : terms_(std::move(terms)),
      configurations_(std::move(configurations)),
      context_(std::move(context)),
      pairs_({.block_time = terms_.block_time,
              .guard = terms_.guard,
              .may_drop = {!terms_.sides[0].empty(), !terms_.sides[1].empty()},
              .keeps_winner = terms_.keeps_winner,
              .random = utils::random_token,
              .log = [this](std::uint64_t pair, const CallBlock& block, Seconds taken) {
                  log_->add(pair, block.side, block.calls, taken.count());
              }}) {}

std::string Experiment::why_incomplete(const Plans& plans) const {
    for (std::size_t index = 0; index < plans.size(); ++index) {
        const bool sets_coll =
            std::ranges::any_of(terms_.sides.at(index), [](const auto& one) { return one.first.starts_with("coll"); });
        if (sets_coll && std::ranges::any_of(plans.at(index)->all(), lacks_an_operation))
            return fmt::format("with {}, some operation has no component", describe(terms_.sides.at(index)));
    }
    return {};
}

std::string Experiment::why_idle(const Plans& plans) const {
    const bool are_equal = plans[0]->fingerprint() == plans[1]->fingerprint();
    for (std::size_t index = 0; index < plans.size(); ++index) {
        for (const params::Setting& setting : settings_of(terms_.sides.at(index))) {
            for (const framework::Plan* plan : {&plans.at(index)->barrier, &plans.at(index)->coll}) {
                if (setting.name == "coll_rules" && are_equal && !plan->quiet_fallbacks.empty())
                    return plan->quiet_fallbacks.front();
                if (setting.name != plan->selection.framework().name) continue;
                const framework::Filter list(setting.value);
                const auto is_listed = [&](const std::string& name) { return list.prefers(name); };
                if (list.preferred().empty() || std::ranges::any_of(plan->selection.chosen(), is_listed)) continue;
                const std::string why = first_fallback(*plan);
                return why.empty() ? utils::quote(setting.value) + " is not chosen" : why;
            }
        }
    }
    return {};
}

void Experiment::begin(const Plans& plans) {
    for (std::size_t index = 0; index < plans.size(); ++index) {
        context_.selected.at(index) =
            fmt::format("barrier {}; coll {}", utils::join(plans.at(index)->barrier.selection.chosen(), ","),
                        utils::join(plans.at(index)->coll.selection.chosen(), ","));
    }
}

void Experiment::open_log() {
    if (!log_) log_.emplace(terms_, context_);
}

std::uint64_t Experiment::news() const {
    const std::scoped_lock lock(mutex_);
    return news_;
}

void Experiment::hear(std::uint64_t news) {
    const std::scoped_lock lock(mutex_);
    take_news(news);
}

void Experiment::take_news(std::uint64_t news) {
    if (news <= news_) return;
    const Clock::time_point now = Clock::now();
    news_interval_ = news_ == 0 ? Seconds() : now - heard_at_;
    heard_at_ = now;
    news_ = news;
}

void Experiment::announce(const CallBlock& block) {
    take_news(((news_ | 1) + 1 + block.side) | (block.calls == CallBlock::endless ? has_ended_bit : 0));
}

std::uint64_t Experiment::usual_side() const { return !terms_.sides[0].empty() && terms_.sides[1].empty() ? 1 : 0; }

// The wait doubles with each takeover that has led to no pair. Otherwise a program that goes back and forth between
// teams, or frees each one soon, would keep starting over, and the guard would never get its evidence.
bool Experiment::may_take_over(Clock::time_point now) const {
    const int doublings = pairs_.pairs() != pairs_at_takeover_ ? 0 : std::max(fruitless_takeovers_, 0);
    const double factor = std::ldexp(1.0, doublings);
    return now - led_at_ >= (leader_ == nullptr ? factor - 1 : overdue_factor * factor) * pairs_.block_time();
}

CallBlock Experiment::next_block(const SideSwitcher& team, bool may_lead, const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    if ((news_ & has_ended_bit) != 0) return {news_ % 2, CallBlock::endless};
    const Clock::time_point now = Clock::now();
    const bool takes_over = may_lead && leader_ != &team && may_take_over(now);
    if (takes_over) {
        const bool has_new_pairs = std::exchange(pairs_at_takeover_, pairs_.pairs()) != pairs_.pairs();
        fruitless_takeovers_ = has_new_pairs ? 0 : fruitless_takeovers_ + 1;
        leader_ = &team;
    }
    if (leader_ != &team) return follow(progress, now);
    led_at_ = now;
    const CallBlock next = lead(takes_over, progress);
    if (next.calls != 0) announce(next);
    return next;
}

// After a change of side it begins with one call, since the new side may be far slower.
CallBlock Experiment::follow(const Progress& progress, Clock::time_point now) const {
    const bool is_stale =
        news_ == 0 || now - heard_at_ > std::max(overdue_factor * pairs_.block_time(), 2 * news_interval_);
    const std::uint64_t side = is_stale ? usual_side() : news_ % 2;
    if (side != progress.block.side) return {side, 1};
    return {side, calls_for(pairs_.block_time() / following_blocks_per_block,
                            progress.block.calls - progress.calls_left, progress.taken)};
}

CallBlock Experiment::lead(bool is_new, const Progress& progress) {
    if (terms_.has_expired()) return end_with(usual_side(), "its last day is over");
    try {
        open_log();
        if (is_new) return pairs_.start_over();
        if (progress.calls_left != 0)
            return progress.taken > overdue_factor * pairs_.block_time() ? pairs_.start_over() : CallBlock{};
        const CallBlock next = pairs_.next(progress.block, progress.taken);
        return next.calls == CallBlock::endless ? end_with(next.side, pairs_.why_ended()) : next;
    } catch (const std::runtime_error& error) {
        return end_with(usual_side(), fmt::format("the log cannot be written: {}", error.what()));
    }
}

CallBlock Experiment::end_with(std::uint64_t side, const std::string& why) {
    why_ended_ = why;
    if (!terms_.is_the_sites) {
        utils::report(fmt::format("the experiment ends after {} pairs of blocks ({}), and the job stays with {}: {}.",
                                  pairs_.pairs(), why, side_names.at(side), describe(terms_.sides.at(side))));
    }
    return {side, CallBlock::endless};
}

void Experiment::forget(const SideSwitcher& team) {
    const std::scoped_lock lock(mutex_);
    if (leader_ != &team) return;
    leader_ = nullptr;
    if ((news_ & has_ended_bit) == 0) announce({usual_side(), 1});
}

std::string Experiment::why_ended() const {
    const std::scoped_lock lock(mutex_);
    return why_ended_;
}

void Experiment::conclude(int rank, Seconds job_time) const {
    const std::scoped_lock lock(mutex_);
    if (terms_.is_the_sites) {
        if (rank != 0) return;
        return utils::report(fmt::format(
            "this job took part in the site's experiment, which compares {} with {}. To stay out of such experiments, "
            "set experiment_opt_out = true.",
            describe(terms_.sides[0]), describe(terms_.sides[1])));
    }
    if (pairs_.pairs() != 0) {
        utils::report(
            fmt::format("the experiment has logged {} pairs of blocks, which cover {:.0f}% of the job's time. For the "
                        "verdict: tenon ab --from {}",
                        pairs_.pairs(), 100 * pairs_.time_in_pairs() / job_time, utils::quote(log_->path().native())));
    } else if (rank == 0) {
        utils::report(
            "the experiment has logged no pair of blocks on rank 0, whose teams made too few collective calls. Lower "
            "experiment_block_time, or use `tenon ab`.");
    }
}

}  // namespace tenon::base
