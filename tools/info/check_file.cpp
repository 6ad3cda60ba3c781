#include "tools/info/check_file.hpp"

#include "base/config/configure.hpp"
#include "mca_params/file_parser.hpp"
#include "mca_params/text_file.hpp"
#include "tools/exit_status.hpp"
#include "tools/info/check_experiment.hpp"
#include "tools/info/report.hpp"
#include "tools/json_text.hpp"
#include "tools/review/review.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <iostream>

namespace tenon::tools {
namespace {

using SettingList = std::vector<params::Setting>;

constexpr std::size_t most_faults = 20;

void add_new(std::vector<std::string>& messages, const std::vector<std::string>& more) {
    for (const std::string& message : more) {
        if (std::ranges::count(messages, message) == 0) messages.push_back(message);
    }
}

bool is_named_in(const std::string& message, const params::Setting& setting) {
    return message.find(setting.origin.where + ')') != std::string::npos;
}

/// The current settings, and after them the file's as if from `source`, with one section applied.
std::unique_ptr<framework::Configuration> configure_with(SettingList own, params::Source source,
                                                         const std::string& condition, const JobSettings& current) {
    params::Settings settings = base::gather_settings(current.environment);
    for (params::Setting& setting : own) setting.origin.source = source;
    settings.values.insert(settings.values.end(), own.begin(), own.end());
    settings.values = in_section(std::move(settings.values), condition);
    settings.values.push_back({"mca_strict", "false", {params::Source::override_file, "--check"}});
    return base::configure(std::move(settings), current.environment);
}

/// Finds the faults under one header. The file's settings get the highest precedence, so that no other setting hides a
/// fault. A bad value aborts the configuration, so that value is removed and the configuration is tried again.
void find_faults(SettingList& own, const std::string& condition, const JobSettings& current, Review& found) {
    for (;;) {
        try {
            const auto configuration = configure_with(own, params::Source::override_file, condition, current);
            for (const std::string& warning : configuration->warnings()) {
                const bool is_advice = std::ranges::count(configuration->parameters().deprecations(), warning) != 0;
                if (std::ranges::count(current.configuration->warnings(), warning) == 0)
                    add_new(is_advice ? found.warnings : found.stops, {warning});
            }
            return;
        } catch (const SettingError& error) {
            const std::string message = error.what();
            add_new(found.stops, {message});
            const auto is_named = [&](const params::Setting& one) { return is_named_in(message, one); };
            if (found.stops.size() >= most_faults || std::erase_if(own, is_named) == 0) return own.clear();
        }
    }
}

/// Says whether a setting of the file would be applied, shadowed, inactive or unknown once the file is installed.
Json state_of_setting(const params::Setting& setting, const framework::Configuration& deployed) {
    Json entry = {{"name", setting.name},
                  {"value", setting.value},
                  {"adds", setting.adds},
                  {"section", setting.condition},
                  {"origin", setting.origin.where},
                  {"state", "applied"},
                  {"shadowed_by", ""}};
    const params::Parameter* parameter = deployed.parameters().find(setting.name);
    const auto is_this_one = [&](const params::Setting& part) {
        return part.origin.where == "--check" || is_same_line(part.origin.where, setting.origin.where);
    };
    if (parameter == nullptr) {
        entry["state"] =
            std::ranges::count(deployed.inactive(), setting.name, &params::Setting::name) != 0 ? "inactive" : "unknown";
    } else if (const bool is_left_out = setting.adds && !parameter->add;
               !is_left_out && std::ranges::none_of(parameter->parts, is_this_one)) {
        entry["state"] = "shadowed";
        entry["shadowed_by"] = parameter->parts.back().origin.where;
    } else if (is_left_out || deployed.is_excluded(*parameter)) {
        entry["state"] = "inactive";
    }
    return entry;
}

/// Adds the states of the settings under one header to `states`, and returns them as text.
std::string list_states(const SettingList& own, const std::string& condition, const JobSettings& current, Json& states,
                        Review& found) {
    const auto deployed = configure_with(own, params::Source::site_file, condition, current);
    std::string text = condition.empty() ? "" : fmt::format("in jobs with [{}]:\n", utils::printable(condition));
    for (const params::Setting& setting : own) {
        if (setting.condition != condition) continue;
        const std::string state = states.emplace_back(state_of_setting(setting, *deployed))["state"];
        const std::string winner =
            state == "shadowed" ? ", by " + deployed->parameters().find(setting.name)->describe() : "";
        text += fmt::format("{:<9} {}{}\n", state, setting.describe(), winner);
        if (state == "unknown" &&
            std::ranges::none_of(found.stops, [&](const std::string& one) { return is_named_in(one, setting); }))
            found.stops.push_back(
                fmt::format("unknown parameter {} ({}).", utils::quote(setting.name), setting.origin.where));
    }
    return text;
}

}  // namespace

int check_file(const std::string& file, const JobSettings& current, bool as_json) {
    params::Settings parsed = params::parse_file(params::read_file(file), params::Source::site_file, file);
    SettingList& own = parsed.values;
    Review found{.stops = std::move(parsed.problems), .warnings = {}};
    for (const std::string& condition : conditions_in(own)) find_faults(own, condition, current, found);

    Json states = Json::array();
    std::string text;
    for (const std::string& condition : conditions_in(own)) text += list_states(own, condition, current, states, found);

    const TrialSite site(own, current);
    const bool is_readable = found.stops.empty();
    for (const Review& more : {is_readable ? review(site) : Review(), check_experiments(site, current)}) {
        add_new(found.stops, more.stops);
        add_new(found.warnings, more.warnings);
    }
    const Json report = {{"file", file},
                         {"valid", found.stops.empty()},
                         {"problems", found.stops},
                         {"warnings", found.warnings},
                         {"settings", states}};
    std::cout << (as_json ? json_page(report) : text) << std::flush;
    std::ranges::for_each(found.warnings, utils::report);
    std::ranges::for_each(found.stops, utils::report);
    return found.stops.empty() ? success : wrong_usage;
}

}  // namespace tenon::tools
