#include "tools/info/check_file.hpp"

#include "base/config/configure.hpp"
#include "base/team/experiment_side.hpp"
#include "mca_params/file_parser.hpp"
#include "mca_params/text_file.hpp"
#include "tools/exit_status.hpp"
#include "tools/info/report.hpp"
#include "tools/json_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <iostream>

namespace tenon::tools {
namespace {

bool is_same_line(const std::string& first, const std::string& second) {
    const auto file_of = [](const std::string& where) { return where.substr(0, where.rfind(':')); };
    std::error_code error;
    return first.substr(file_of(first).size()) == second.substr(file_of(second).size()) &&
           std::filesystem::equivalent(file_of(first), file_of(second), error);
}

std::unique_ptr<framework::Configuration> configure_with(params::Settings own, params::Source source,
                                                         const JobSettings& current) {
    params::Settings settings = base::gather_settings(current.environment);
    for (params::Setting& setting : own.values) setting.origin.source = source;
    settings.append(own);
    settings.values.push_back({"mca_strict", "false", {params::Source::override_file, "--check"}});
    return base::configure(std::move(settings), current.environment);
}

void check_experiment(const framework::Configuration& configuration, const JobSettings& current,
                      std::vector<std::string>& problems) {
    for (std::size_t index = 0; index < base::side_names.size(); ++index) {
        try {
            if (base::Side side;
                !configuration.parameters()[std::string("experiment_") + base::side_names.at(index)].text.empty())
                base::configure_side(index, configuration, "", current.environment, side);
        } catch (const SettingError& error) {
            problems.emplace_back(error.what());
        }
    }
}

/// Finds the file's problems. Its settings get the highest precedence, so that no other setting hides a fault. A bad
/// value aborts the configuration, so that value is removed and the configuration is tried again.
std::vector<std::string> problems_of(params::Settings& own, const JobSettings& current) {
    std::vector<std::string> problems;
    for (;;) {
        try {
            const auto configuration = configure_with(own, params::Source::override_file, current);
            std::ranges::copy_if(
                configuration->warnings(), std::back_inserter(problems), [&](const std::string& warning) {
                    const bool is_old = std::ranges::count(current.configuration->warnings(), warning) != 0;
                    const bool is_advice = std::ranges::count(configuration->parameters().deprecations(), warning) != 0;
                    if (is_advice && !is_old) utils::report(warning);
                    return !is_old && !is_advice;
                });
            check_experiment(*configure_with(own, params::Source::command_line, current), current, problems);
            return problems;
        } catch (const SettingError& error) {
            const std::string& message = problems.emplace_back(error.what());
            const auto is_named = [&](const params::Setting& one) {
                return message.find(one.origin.where + ')') != std::string::npos;
            };
            if (problems.size() == 20 || std::erase_if(own.values, is_named) == 0) {
                own.values.clear();
                return problems;
            }
        }
    }
}

/// Says whether a setting of the file would be applied, shadowed, inactive or unknown once the file is installed.
Json state_of_setting(const params::Setting& setting, const framework::Configuration& deployed) {
    Json entry = {{"name", setting.name},
                  {"value", setting.value},
                  {"origin", setting.origin.where},
                  {"state", "applied"},
                  {"shadowed_by", ""}};
    const params::Parameter* parameter = deployed.parameters().find(setting.name);
    if (parameter == nullptr) {
        entry["state"] =
            std::ranges::count(deployed.inactive(), setting.name, &params::Setting::name) != 0 ? "inactive" : "unknown";
    } else if (parameter->origin.where != "--check" && !is_same_line(parameter->origin.where, setting.origin.where)) {
        entry["state"] = "shadowed";
        entry["shadowed_by"] = parameter->origin.where;
    } else if (deployed.is_excluded(*parameter)) {
        entry["state"] = "inactive";
    }
    return entry;
}

}  // namespace

int check_file(const std::string& file, const JobSettings& current, bool as_json) {
    params::Settings own = params::parse_file(params::read_file(file), params::Source::site_file, file);
    std::vector<std::string> problems = std::exchange(own.problems, {});
    std::ranges::move(problems_of(own, current), std::back_inserter(problems));
    const auto deployed = configure_with(own, params::Source::site_file, current);
    for (const params::Setting& setting : own.values) {
        const bool is_reported = std::ranges::any_of(problems, [&](const std::string& one) {
            return one.find(setting.origin.where + ')') != std::string::npos;
        });
        if (!is_reported && state_of_setting(setting, *deployed)["state"] == "unknown")
            problems.push_back(
                fmt::format("unknown parameter {} ({}).", utils::quote(setting.name), setting.origin.where));
    }

    Json report = {{"file", file}, {"valid", problems.empty()}, {"problems", problems}, {"settings", Json::array()}};
    for (const params::Setting& setting : own.values) {
        const Json& entry = report["settings"].emplace_back(state_of_setting(setting, *deployed));
        if (as_json) continue;
        const std::string winner =
            entry["state"] == "shadowed" ? ", by " + deployed->parameters().find(setting.name)->describe() : "";
        std::cout << fmt::format("{:<9} {} = {} ({}){}\n", entry["state"].get<std::string>(), setting.name,
                                 utils::quote(setting.value), setting.origin.where, winner);
    }
    if (as_json) std::cout << json_page(report);
    std::cout.flush();
    std::ranges::for_each(problems, utils::report);
    return problems.empty() ? success : wrong_usage;
}

}  // namespace tenon::tools
