#include "tools/review/review.hpp"

#include "base/config/configure.hpp"
#include "framework/transport/transport.hpp"
#include "tools/review/idle_settings.hpp"
#include "tools/review/stopped_jobs.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tenon::tools {
namespace {

constexpr std::size_t most_sections_tried = 1000;

std::string file_of(const std::string& where) { return where.substr(0, where.rfind(':')); }

bool is_same_file(const std::string& first, const std::string& second) {
    std::error_code error;
    return file_of(first) == file_of(second) || std::filesystem::equivalent(file_of(first), file_of(second), error);
}

}  // namespace

bool is_same_line(const std::string& first, const std::string& second) {
    return first.substr(file_of(first).size()) == second.substr(file_of(second).size()) && is_same_file(first, second);
}

TrialSite::TrialSite(std::vector<params::Setting> own, const JobSettings& current)
    : own_(std::move(own)), others_(base::gather_settings(current.environment).values), current_(current) {
    for (params::Setting& setting : own_) setting.origin.source = params::Source::site_file;
    std::erase_if(others_, [&](const params::Setting& one) {
        if (!params::is_the_sites(one.origin.source)) return !one.name.ends_with("component_path");
        return !own_.empty() && is_same_file(one.origin.where, own_.front().origin.where);
    });
}

std::vector<params::Setting> TrialSite::settings(bool with_own) const {
    std::vector<params::Setting> all = others_;
    if (with_own) all.insert(all.end(), own_.begin(), own_.end());
    return all;
}

std::unique_ptr<framework::Configuration> TrialSite::configure(std::vector<params::Setting> settings) const {
    return base::configure({.values = std::move(settings), .forwards = {}, .problems = {}}, current_.environment);
}

std::vector<std::string> TrialSite::transports() const {
    return current_.configuration->catalog().names(framework::transport_framework());
}

std::vector<params::Setting> in_section(std::vector<params::Setting> settings, const std::string& condition) {
    for (params::Setting& setting : settings) setting.applies |= setting.condition == condition;
    return settings;
}

std::vector<std::string> conditions_in(const std::vector<params::Setting>& settings) {
    std::vector<std::string> conditions = {""};
    for (std::set<std::string> seen = {""}; const params::Setting& setting : settings) {
        if (seen.insert(setting.condition).second) conditions.push_back(setting.condition);
    }
    if (conditions.size() > most_sections_tried + 1)
        throw UsageError(fmt::format("at most {} different sections can be checked", most_sections_tried));
    return conditions;
}

std::vector<std::string> replaced_rules(const params::Registry& parameters) {
    std::vector<std::string> warnings;
    for (const char* name : {"coll_rules", "coll_rules_file"}) {
        const params::Parameter& parameter = parameters.at(name);
        for (const params::Setting& lost : parameter.shadowed) {
            const params::Setting& winner = parameter.parts.back();
            if (lost.value.empty() || !params::is_the_sites(winner.origin.source) ||
                !params::is_the_sites(lost.origin.source) || is_same_file(winner.origin.where, lost.origin.where))
                continue;
            warnings.push_back(
                fmt::format("{} ({}) replaces the rules of {}. To keep those, write coll_rules += RULES.", name,
                            winner.origin.where, lost.describe()));
        }
    }
    return warnings;
}

std::vector<std::string> TrialSite::components_of_the_operator() const {
    const params::Parameter& path = current_.configuration->parameters().at("mca_component_path");
    if (params::is_the_sites(path.origin.source)) return {};
    const std::vector<std::string> folders = utils::split(path.value.text, ':');
    std::vector<std::string> warnings;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        for (const framework::Component* component : current_.configuration->catalog().components(*framework)) {
            const auto holds_it = [&](const std::string& folder) {
                std::error_code error;
                return std::filesystem::equivalent(folder, component->file().parent_path(), error);
            };
            const auto names_it = [&](const params::Setting& one) {
                return one.name.starts_with(component->host().owner() + '_') ||
                       ((one.name == framework->name || one.name == "coll_rules") &&
                        one.value.find(component->name()) != std::string::npos);
            };
            if (std::ranges::none_of(folders, holds_it) || std::ranges::none_of(own_, names_it)) continue;
            warnings.push_back(
                fmt::format("'{}' is found through your own mca_component_path ({}). Other users' jobs need it in "
                            "mca_site_component_path.",
                            component->name(), path.origin.where));
        }
    }
    return warnings;
}

Review review(const TrialSite& site) {
    Review review = find_stopped_jobs(site);
    std::ranges::copy(site.components_of_the_operator(), std::back_inserter(review.warnings));
    for (const std::string& condition : conditions_in(site.own())) {
        try {
            const auto configuration = site.configure(in_section(site.settings(true), condition));
            std::vector<std::string> warnings = find_idle_settings(site, condition, *configuration);
            for (const std::string& warning : replaced_rules(configuration->parameters())) {
                const auto is_named = [&](const params::Setting& one) {
                    return warning.find('(' + one.origin.where + ')') != std::string::npos;
                };
                if (std::ranges::any_of(site.own(), is_named)) warnings.push_back(warning);
            }
            for (const std::string& warning : warnings) {
                if (std::ranges::count(review.warnings, warning) == 0) review.warnings.push_back(warning);
            }
        } catch (const SettingError&) {
            continue;  // it stops the section's jobs, and those have been named
        }
    }
    return review;
}

}  // namespace tenon::tools
