// A live experiment, which compares two sets of settings (sides) within one running job.
//
// Every team has both sides' components, and a SideSwitcher. One member of each team, its chooser, decides the team's
// next block. On a chooser's rank one team at a time *leads*: its blocks are drawn by BlockPairs, timed and logged. Any
// other team *follows*, with short blocks on the side that a leading team has drawn last. The ranks learn that side
// from each other, whenever any of their teams ends a block. A follower that hears nothing new for long goes back to
// the job's own settings, since no guard watches over it.
#pragma once

#include "base/team/experiment_log.hpp"
#include "base/team/experiment_pairs.hpp"
#include "base/team/experiment_terms.hpp"
#include "framework/team/plan.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

namespace tenon::base {

class SideSwitcher;

class Experiment {
public:
    using Seconds = BlockPairs::Seconds;
    using Configurations = std::array<std::unique_ptr<framework::Configuration>, 2>;
    using Plans = std::array<const framework::TeamPlan*, 2>;

    Experiment(ExperimentTerms terms, Configurations configurations, ExperimentContext context);

    [[nodiscard]] const framework::Configuration& side(std::size_t index) const { return *configurations_.at(index); }
    [[nodiscard]] int ranks() const { return context_.ranks; }

    /// Says which side leaves an operation without a component. Empty if none does.
    [[nodiscard]] std::string why_incomplete(const Plans& plans) const;

    /// Says which side's components have given way to the usual ones. Empty if there is something to compare.
    [[nodiscard]] std::string why_idle(const Plans& plans) const;

    /// Every rank calls this with the world team's plans, before the first block.
    void begin(const Plans& plans);

    /// Throws std::runtime_error. Another rank than 0 opens its log when it first leads.
    void open_log();

    /// What this rank knows of the current side. Of two such words, the higher is the more recent.
    [[nodiscard]] std::uint64_t news() const;
    void hear(std::uint64_t news);

    /// How far a team has come in its block.
    struct Progress {
        CallBlock block;
        std::uint64_t calls_left;
        Seconds taken;
    };

    /// A team's chooser calls this when the team's ranks have met. Returns a block of 0 calls if the current one goes
    /// on.
    CallBlock next_block(const SideSwitcher& team, bool may_lead, const Progress& progress);

    /// That team makes no more calls.
    void forget(const SideSwitcher& team);

    /// Why this rank has ended the experiment early, or an empty string.
    [[nodiscard]] std::string why_ended() const;

    /// Tells the user what was logged. Called at the shutdown, with the time for which the job has run.
    void conclude(int rank, Seconds job_time) const;

private:
    using Clock = std::chrono::steady_clock;

    [[nodiscard]] std::uint64_t usual_side() const;
    [[nodiscard]] bool may_take_over(Clock::time_point now) const;
    void take_news(std::uint64_t news);
    void announce(const CallBlock& block);
    [[nodiscard]] CallBlock follow(const Progress& progress, Clock::time_point now) const;
    CallBlock lead(bool is_new, const Progress& progress);
    CallBlock end_with(std::uint64_t side, const std::string& why);

    const ExperimentTerms terms_;
    const Configurations configurations_;
    ExperimentContext context_;

    mutable std::mutex mutex_;  // guards all below. It is taken under a team's lock, and no other is taken under it
    std::uint64_t news_ = 0;
    Clock::time_point heard_at_;  // when the news last changed
    Seconds news_interval_{};     // the time between that change and the one before
    const SideSwitcher* leader_ = nullptr;
    Clock::time_point led_at_;
    int fruitless_takeovers_ = -1;  // since the last pair that counted; the first leader takes over from nobody
    std::uint64_t pairs_at_takeover_ = 0;
    BlockPairs pairs_;
    std::optional<BlockLog> log_;
    std::string why_ended_;
};

}  // namespace tenon::base
