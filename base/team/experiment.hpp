#pragma once

#include "base/team/experiment_log.hpp"
#include "base/team/experiment_side.hpp"
#include "utils/environment.hpp"
#include "utils/paired_test.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

namespace tenon::base {

class TeamState;

/// A run of a team's barriers and collectives under one side.
struct CallBlock {
    static constexpr std::uint64_t for_good = UINT64_MAX;

    std::uint64_t side;
    std::uint64_t calls;
};

/// A job's live experiment. The world's stints are its blocks: they come in pairs of equal length, in the order of a
/// coin that rank 0 tosses. Other teams follow the world.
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

    /// On rank 0 of a team, when `last` has taken that long. Before the first it has no calls.
    CallBlock next_for_world(const CallBlock& last, Seconds taken);
    [[nodiscard]] CallBlock next_for_another_team(const CallBlock& last, Seconds taken) const;

    /// On rank 0 of a team, in the middle of a stint. True if the job has slowed so much that the stint should end
    /// here.
    [[nodiscard]] bool is_overdue(Seconds taken) const { return taken > 8 * block_time_; }

    /// On rank 0 of the world, for such a block. Its pair does not count.
    CallBlock start_over();

    /// On every rank, when the world has met between two blocks.
    void change_block(const CallBlock& last, Seconds taken, const CallBlock& next);

    /// Tells the user what was logged. Called at the shutdown, with the time for which the job has run.
    void conclude(Seconds job_time) const;

private:
    void count_block(const CallBlock& block, Seconds taken);

    Sides sides_;
    std::array<std::unique_ptr<framework::Configuration>, 2> configurations_;
    Seconds block_time_;
    bool keeps_winner_;
    std::atomic<std::uint64_t> current_side_ = 0;
    std::atomic<bool> has_ended_ = false;

    // Only on rank 0:
    std::unique_ptr<BlockLog> log_;  // null on all other ranks
    bool is_first_of_pair_ = false;  // the block that runs
    bool is_pair_counted_ = false;
    bool was_first_of_pair_ = false;  // the one that is ending
    bool was_pair_counted_ = false;
    Seconds first_time_{};
    bool is_sized_ = false;
    std::uint64_t pair_number_ = 1;
    std::uint64_t pairs_ = 0;
    std::array<Seconds, 2> times_{};  // of those, by side
    utils::PairedTest test_;
};

}  // namespace tenon::base
