#pragma once

#include "tools/tune/workload.hpp"

#include <functional>

namespace tenon::tools {

/// One step of the search: a choice among alternatives, such as the barrier component.
struct Stage {
    std::string title;
    std::vector<Benchmark> focus;  ///< the benchmarks that the choice affects

    /// The tunings to try in place of the best so far.
    std::function<std::vector<Tuning>(const Tuning& best)> candidates;
};

/// The settings that `tenon tune` may try. They come from the parameters' declarations alone, so a vendor's components
/// and parameters take part too.
class SearchSpace {
public:
    /// Throws UsageError or SettingError for a wrong name or value in the options.
    SearchSpace(const TuneOptions& options, const JobSettings& current);

    /// Leaves out the components and parameters that are of no use to this kind of job, unless --vary names them.
    void narrow_to(const Workload::Profile& profile);

    /// Returns the stages, the most influential first. They hold references to this object and to the arguments.
    [[nodiscard]] std::vector<Stage> stages(const Workload& workload, const Workload::Profile& profile) const;

    /// Removes the values that equal the current settings.
    [[nodiscard]] Tuning simplified(Tuning tuning) const;

private:
    [[nodiscard]] bool is_free(const params::Parameter& parameter) const;
    [[nodiscard]] std::string value_in(const Tuning& tuning, const std::string& name) const;
    [[nodiscard]] std::vector<std::string> components_of(const framework::Framework& framework) const;
    [[nodiscard]] std::vector<std::string> values_for(const params::Parameter& parameter) const;

    [[nodiscard]] std::vector<Tuning> with_defaults(const Tuning& best) const;
    [[nodiscard]] std::vector<Tuning> with_each_value(const Tuning& best, const std::string& name) const;
    [[nodiscard]] std::vector<Tuning> with_each_parameter(
        const Tuning& best, const std::function<bool(const params::Declaration&)>& is_wanted) const;
    [[nodiscard]] std::vector<Tuning> with_each_component(const Tuning& best, const framework::Framework& framework,
                                                          const Workload::Profile& profile) const;
    [[nodiscard]] std::vector<Tuning> with_each_rule(const Tuning& best, const std::vector<std::string>& conditions,
                                                     const std::vector<std::string>& components) const;
    void add_coll_stages(std::vector<Stage>& stages, const Workload& workload, const Workload::Profile& profile) const;

    framework::Configuration& configuration_;
    std::map<std::string, std::vector<std::string>> varied_;  // with the values that the user gives
    std::set<std::string> kept_;
    std::set<const framework::Component*> unusable_;
};

/// Returns the values of a tunable parameter that are worth a trial, including its default.
std::vector<std::string> trial_values_for(const params::Declaration& declared);

}  // namespace tenon::tools
