#include "base/team/team_settings.hpp"

#include "base/config/configure.hpp"
#include "base/team/team_state.hpp"
#include "mca_params/agreement.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace tenon::base {
namespace {

// The causes for which a job stands aside. `tenon usage` counts them, and docs/tuning.md lists them.
constexpr const char* not_drawn = "not drawn: ";
constexpr const char* past_last_day = "past the last day: ";
constexpr const char* opted_out = "opted out: ";
constexpr const char* nothing_to_compare = "nothing to compare: ";
constexpr const char* set_by_user = "the user has set what it varies: ";
constexpr const char* wrong_setting = "wrong setting: ";
constexpr const char* side_cannot_run = "a side cannot run: ";
constexpr const char* no_log = "the log cannot be written: ";

Side team_settings_in(const params::Registry& parameters) {
    Side side;
    for (const params::Parameter& parameter : parameters.parameters()) {
        if (!parameter.parts.empty() && params::is_team_parameter(parameter.declaration.name))
            side.emplace_back(parameter.declaration.name, parameter.value.text);
    }
    std::ranges::sort(side);
    return side;
}

}  // namespace

bool TeamSettings::is_unsettled() const {
    const params::Registry& parameters = of_job_.parameters();
    return asks_for_experiment(parameters) ||
           params::any_section_tests(parameters.settings(), params::Condition::Fact::transport);
}

void TeamSettings::settle(TeamState& world, const Inputs& inputs) {
    apply_transport_sections(world, inputs);
    const std::string offer = world.bcast_string(world.rank() == 0 ? offer_experiment(inputs, world.size()) : "", 0);
    if (offer.empty()) return stand_aside(world, why_aside_);
    const std::string objection = prepare_experiment(ExperimentTerms::unpacked(offer), inputs, world.size());
    if (const auto first = world.first_error(objection)) stand_aside(world, first->reason);
}

void TeamSettings::apply_transport_sections(TeamState& world, const Inputs& inputs) {
    params::Settings settings;
    settings.values.assign(of_job_.parameters().settings().rbegin(), of_job_.parameters().settings().rend());
    std::string error;
    const auto attempt = [&](const auto& step) {
        try {
            step();
        } catch (const SettingError& caught) {
            error = caught.what();
        }
    };
    if (world.rank() == 0 && params::apply_sections(settings.values, inputs.job))
        attempt([&] { with_sections_ = configure(settings, inputs.environment); });
    const std::string packed =
        world.bcast_string(with_sections_ ? params::Announcement::of(with_sections_->parameters()) : "", 0);
    if (world.rank() != 0 && !packed.empty()) {
        attempt([&] {
            const params::Announcement announcement(packed);
            announcement.adopt_into(settings.values, false);
            with_sections_ = configure(settings, inputs.environment);
            announcement.check(with_sections_->parameters());
        });
    }
    if (const auto first = world.first_error(error)) throw SettingError(first->reason);
    if (!with_sections_) return;
    inputs.join(with_sections_->catalog());
    for (const std::string& warning : with_sections_->warnings()) {
        if (world.rank() == 0 && std::ranges::count(of_job_.warnings(), warning) == 0) utils::report(warning);
    }
}

// Rank 0's decision. Returns the packed terms, or an empty string.
std::string TeamSettings::offer_experiment(const Inputs& inputs, int ranks) {
    const params::Registry& parameters = configuration().parameters();
    if (!asks_for_experiment(parameters)) return {};
    try {
        const ExperimentTerms terms = read_terms(parameters, inputs.job, inputs.launch_folder, inputs.environment);
        if (terms.has_expired()) {
            why_aside_ = past_last_day + parameters.at("experiment_until").describe();
        } else if (std::ldexp(static_cast<double>(utils::random_token() >> 11), -53) >= terms.fraction) {
            why_aside_ = not_drawn + parameters.at("experiment_fraction").describe();
        } else if (ranks == 1) {
            why_aside_ = std::string(nothing_to_compare) + "the job has one rank";
        } else if (terms.sides[0].empty() && terms.sides[1].empty()) {
            why_aside_ = std::string(nothing_to_compare) + "neither side has a setting for this job";
        }
        return why_aside_.empty() ? terms.packed() : "";
    } catch (const SettingError& error) {
        why_aside_ = std::string(wrong_setting) + error.what();
        return {};
    }
}

// Returns this rank's objection, or an empty string.
std::string TeamSettings::prepare_experiment(const ExperimentTerms& terms, const Inputs& inputs, int ranks) {
    const params::Registry& parameters = configuration().parameters();
    // An answer that cannot be read is taken as a no.
    if (const params::Parameter& out = parameters.at("experiment_opt_out"); out.value.boolean() || !out.fault.empty())
        return opted_out + out.parts.front().describe();
    if (const std::string setting = overruled_setting(terms, parameters); !setting.empty())
        return set_by_user + setting;
    if (const std::string limit = memory_limit_against(terms, parameters); !limit.empty())
        return side_cannot_run + limit;
    try {
        Experiment::Configurations sides;
        for (std::size_t index = 0; index < sides.size(); ++index) {
            sides.at(index) = configure_side(terms, index, configuration(), inputs.environment);
            inputs.join(sides.at(index)->catalog());
        }
        experiment_ = std::make_unique<Experiment>(terms, std::move(sides),
                                                   ExperimentContext{ranks, team_settings_in(parameters), {}});
        return {};
    } catch (const SettingError& error) {
        return std::string(wrong_setting) + error.what();
    }
}

bool TeamSettings::begin_experiment(TeamState& world, const Experiment::Plans& plans, const std::string& why_not) {
    has_begun_ = true;
    const std::string why = why_not.empty() ? experiment_->why_idle(plans) : why_not;
    auto first = world.first_error(why.empty() ? "" : side_cannot_run + why);
    if (!first) {
        std::string error;
        try {
            experiment_->begin(plans);
            if (world.rank() == 0) experiment_->open_log();
        } catch (const std::runtime_error& caught) {
            error = fmt::format("{}{}: {}", no_log, configuration().parameters().at("experiment_log").describe(),
                                caught.what());
        }
        first = world.first_error(error);
    }
    if (first) stand_aside(world, first->reason);
    return !first;
}

// The site's experiment is none of the user's business. One's own gets a warning, unless the job was meant to stay out.
void TeamSettings::stand_aside(const TeamState& world, const std::string& why) {
    why_aside_ = why;
    const bool is_meant = why.starts_with(not_drawn) || why.starts_with(past_last_day) || why.starts_with(opted_out);
    if (world.rank() == 0 && !why.empty() && !is_meant && !is_the_sites_experiment(configuration().parameters()))
        utils::report("the job runs without its experiment: " + why);
}

std::vector<const framework::Configuration*> TeamSettings::configurations() const {
    std::vector<const framework::Configuration*> all = {&of_job_};
    if (with_sections_) all.push_back(with_sections_.get());
    if (experiment_) all.insert(all.end(), {&experiment_->side(0), &experiment_->side(1)});
    return all;
}

}  // namespace tenon::base
