#pragma once

#include "base/team/experiment_log.hpp"
#include "base/team/experiment_side.hpp"
#include "utils/environment.hpp"
#include "utils/paired_test.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

namespace tenon::base {

class TeamState;

/// A block: consecutive barriers and collectives of one team that all run with the same side's settings.
struct CallBlock {
    /// The value of `calls` once the experiment has chosen its winner.
    static constexpr std::uint64_t endless = UINT64_MAX;

    std::uint64_t side;
    std::uint64_t calls;
};

/// A live experiment, which compares two sets of settings (sides) within one running job. The world team's blocks come
/// in pairs with equal numbers of calls, one for each side, in an order that rank 0 draws at random. Rank 0 times and
/// logs them. Other teams follow the world team's current side. Each team's SideSwitcher does the switching.
class Experiment {
public:
    using Seconds = std::chrono::duration<double>;

    /// What an experiment is built from. It keeps only `services`, on behalf of its components.
    struct Inputs {
        const framework::Configuration& configuration;
        const utils::Environment& environment;
        const std::filesystem::path& launch_folder;
        framework::JobServices& services;
        bool is_metered;
        int rank;
        int ranks;
    };

    /// Null if the settings ask for no experiment. Throws SettingError.
    static std::unique_ptr<Experiment> of(const Inputs& inputs);
    explicit Experiment(const Inputs& inputs);

    /// Collective. Throws SettingError if a file has given the ranks different sides.
    void check_agreement(TeamState& world) const;

    [[nodiscard]] const framework::Configuration& side(std::size_t index) const { return *configurations_.at(index); }

    /// Rank 0 of a team calls one of these to choose the next block, when the block `last` has ended after `taken`. For
    /// the first block, `last.calls` is 0.
    CallBlock next_for_world(const CallBlock& last, Seconds taken);
    [[nodiscard]] CallBlock next_for_another_team(const CallBlock& last, Seconds taken) const;

    /// Rank 0 of a team calls this in the middle of a block. Returns true if the job has slowed down so much that the
    /// block should end early.
    [[nodiscard]] bool is_overdue(Seconds taken) const { return taken > 8 * block_time_; }

    /// Rank 0 of the world team calls this instead of `next_for_world` after an overdue block. That pair does not
    /// count.
    CallBlock start_over();

    /// Every rank calls this once the world team has agreed on the next block.
    void change_block(const CallBlock& last, Seconds taken, const CallBlock& next);

    /// Tells the user what was logged. Called at the shutdown, with the time for which the job has run.
    void conclude(Seconds job_time) const;

private:
    void count_block(const CallBlock& block, Seconds taken);

    Sides sides_;
    std::array<std::unique_ptr<framework::Configuration>, 2> configurations_;
    Seconds block_time_;
    bool keeps_winner_;
    // The world team writes these two, and other teams read them, on any thread.
    std::atomic<std::uint64_t> current_side_ = 0;
    std::atomic<bool> has_ended_ = false;

    // The rest is used only on rank 0, under the world team's lock.
    std::unique_ptr<BlockLog> log_;  // null on all other ranks
    bool is_first_of_pair_ = false;  // this and the next describe the block that is running
    bool is_pair_counted_ = false;
    bool was_first_of_pair_ = false;  // this and the next describe the block that is ending
    bool was_pair_counted_ = false;
    Seconds first_time_{};   // of the first block in the pair
    bool is_sized_ = false;  // a pair has shown that the block length is about right
    std::uint64_t pair_number_ = 1;
    std::uint64_t pairs_ = 0;
    std::array<Seconds, 2> times_{};  // the total time of the counted pairs, by side
    utils::PairedTest test_;
};

}  // namespace tenon::base
