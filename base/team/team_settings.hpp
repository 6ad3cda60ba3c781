#pragma once

#include "base/team/experiment.hpp"
#include "framework/configuration.hpp"
#include "utils/environment.hpp"

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tenon::base {

class TeamState;

/// The settings by which a job's teams choose their components. They are the job's, with the sections that test the
/// transport, and with the two sides of a live experiment. They are constant once the world team has its components.
///
/// Whatever is wrong with an experiment, the job only stands aside, and runs as it would have.
class TeamSettings {
public:
    struct Inputs {
        const params::JobFacts& job;  ///< used on rank 0 alone
        const utils::Environment& environment;
        const std::filesystem::path& launch_folder;
        std::function<void(framework::Catalog&)> join;  ///< gives a new catalog's components the job's services
    };

    explicit TeamSettings(const framework::Configuration& of_job) : of_job_(of_job) {}

    /// Rank 0's answer says whether the ranks must call `settle`.
    [[nodiscard]] bool is_unsettled() const;

    /// Collective. Throws SettingError, on every rank, for a wrong setting in a section.
    void settle(TeamState& world, const Inputs& inputs);

    /// Collective. The world team calls this once, with its plans for the two sides or with the reason why it has none.
    /// Returns whether the job takes part.
    bool begin_experiment(TeamState& world, const Experiment::Plans& plans, const std::string& why_not);

    [[nodiscard]] const framework::Configuration& configuration() const {
        return with_sections_ ? *with_sections_ : of_job_;
    }

    /// All that hold components of this job, the job's own first.
    [[nodiscard]] std::vector<const framework::Configuration*> configurations() const;

    /// Null unless the job takes part in one.
    [[nodiscard]] Experiment* experiment() const { return why_aside_.empty() ? experiment_.get() : nullptr; }
    [[nodiscard]] bool has_experiment_begun() const { return has_begun_; }

    /// On rank 0, why the job stands aside from an experiment, as "CAUSE: DETAIL". Otherwise an empty string.
    [[nodiscard]] const std::string& why_aside() const { return why_aside_; }

private:
    void apply_transport_sections(TeamState& world, const Inputs& inputs);
    std::string offer_experiment(const Inputs& inputs, int ranks);
    std::string prepare_experiment(const ExperimentTerms& terms, const Inputs& inputs, int ranks);
    void stand_aside(const TeamState& world, const std::string& why);

    const framework::Configuration& of_job_;
    std::unique_ptr<framework::Configuration> with_sections_;
    std::unique_ptr<Experiment> experiment_;
    bool has_begun_ = false;
    std::string why_aside_;
};

}  // namespace tenon::base
