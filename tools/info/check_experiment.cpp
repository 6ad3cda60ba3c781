#include "tools/info/check_experiment.hpp"

#include "base/team/experiment_terms.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

/// Empty if the jobs of all users can log there, and none can harm another's log.
std::string doubt_about_log(const params::Parameter& log) {
    namespace fs = std::filesystem;
    const fs::path path = log.value.text;
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (path.is_relative()) return "is a relative path, so each job logs in its own working folder";
    if (!fs::is_directory(status)) return "is no folder, so the jobs of different users cannot all write there";
    if ((status.permissions() & (fs::perms::others_write | fs::perms::group_write)) == fs::perms::none)
        return "is a folder that only its owner can write to. Give it the mode 1733";
    if ((status.permissions() & fs::perms::sticky_bit) == fs::perms::none)
        return "is a folder in which users can remove each other's logs. Give it the mode 1733";
    return {};
}

void check_section(const TrialSite& site, const std::string& condition, const JobSettings& current, Review& found) {
    const auto configuration = site.configure(in_section(site.settings(true), condition));
    const params::Registry& parameters = configuration->parameters();
    const params::JobFacts job = params::Condition(condition).example_like({});
    const base::ExperimentTerms terms = base::read_terms(parameters, job, "", current.environment);
    if (!base::asks_for_experiment(parameters)) return;
    for (std::size_t index = 0; index < terms.sides.size(); ++index) {
        base::configure_side(terms, index, *configuration, current.environment);
        const params::Origin origin{params::Source::site_file, std::string("experiment_") + base::side_names.at(index)};
        std::vector<params::Setting> side =
            base::as_preferences(base::settings_of(terms.sides.at(index), origin), false);
        for (params::Setting& setting : side) {
            setting.condition = condition;
            setting.applies = condition.empty();
        }
        if (!side.empty()) std::ranges::copy(review({side, current}).warnings, std::back_inserter(found.warnings));
    }
    if (terms.has_expired()) found.warnings.push_back(parameters.at("experiment_until").describe() + " is past.");
    if (const std::string limit = base::memory_limit_against(terms, parameters); !limit.empty())
        found.warnings.push_back("no job will take part in the experiment, because " + limit + '.');
    const params::Parameter& log = parameters.at("experiment_log");
    if (const std::string doubt = doubt_about_log(log); !doubt.empty())
        found.warnings.push_back(fmt::format("{} {}.", log.describe(), doubt));
}

}  // namespace

Review check_experiments(const TrialSite& site, const JobSettings& current) {
    Review found;
    for (const std::string& condition : conditions_in(site.own())) {
        const auto is_for_one = [&](const params::Setting& one) {
            return one.condition == condition && one.name.starts_with("experiment_");
        };
        try {
            if (std::ranges::any_of(site.own(), is_for_one)) check_section(site, condition, current, found);
        } catch (const SettingError& error) {
            found.stops.emplace_back(error.what());
            found.warnings.clear();
        }
    }
    return found;
}

}  // namespace tenon::tools
