#include "tools/ab/winner_file.hpp"

#include "mca_params/file_parser.hpp"
#include "mca_params/file_writer.hpp"
#include "mca_params/text_file.hpp"
#include "tools/review/review.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/chrono.h>

#include <algorithm>
#include <map>
#include <set>

namespace tenon::tools {
namespace {

constexpr std::size_t most_hosts_named = 64;

/// The jobs on which the winner has run. Those that differ only in their hosts count as one, with all of the hosts.
std::vector<params::JobFacts> measured_jobs(const Findings& group) {
    std::map<params::JobFacts, std::set<std::string>> hosts_of;
    for (params::JobFacts job : group.comparison.jobs_of(group.winner())) {
        const std::vector<std::string> hosts = std::exchange(job.hosts, {});
        if (job.program == "tenon") job.program.reset();  // the built-in benchmarks stand for any program
        hosts_of[job].insert(hosts.begin(), hosts.end());
    }
    std::vector<params::JobFacts> jobs;
    for (const auto& [job, hosts] : hosts_of) jobs.emplace_back(job).hosts.assign(hosts.begin(), hosts.end());
    return jobs;
}

/// Whether a value may be an error on other hardware, as the name of a device, a folder or an instruction set is.
bool names_hardware(const params::Parameter* parameter) {
    if (parameter == nullptr) return false;
    const params::Declaration& declared = parameter->declaration;
    if (params::is_team_parameter(declared.name) || base::is_list_of_framework(declared.name)) return false;
    return declared.type == TENON_PARAMETER_TEXT || (declared.type >= TENON_PARAMETER_CHOICE && !declared.tunable);
}

std::string condition_for(const params::Setting& setting, params::JobFacts job, const params::Registry& parameters) {
    if (const std::string why = params::why_not_in_section(setting.name, false); !why.empty() && job.ranks)
        throw SettingError(fmt::format("{} would apply to every job: {}", setting.name, why));
    if (!params::why_not_in_section(setting.name, true).empty()) job.transport.reset();
    std::string condition = job.as_condition();
    if (names_hardware(parameters.find(setting.name)) && !job.hosts.empty() && job.hosts.size() <= most_hosts_named) {
        for (std::string& host : job.hosts) host = params::NamePattern::escape(host);
        condition += " host=" + utils::join(job.hosts, ",");
    }
    return std::string(utils::trim(condition + ' ' + setting.condition));
}

/// A winner is added to the site's lists and rules, and so cannot take any of those away, although its trials did.
/// Throws SettingError if taking them away is all that a setting does.
void check_against_site(const params::Setting& setting, const params::Registry& parameters) {
    const bool is_rules = setting.name.starts_with("coll_rules");
    if (setting.adds || (!is_rules && !base::is_list_of_framework(setting.name))) return;
    for (const params::Setting& theirs : parameters.settings()) {
        if (theirs.name != setting.name || !params::is_the_sites(theirs.origin.source) || !theirs.applies ||
            theirs.value.empty())
            continue;
        if (setting.value.empty() && (is_rules || theirs.value.find('^') != std::string::npos))
            throw SettingError(fmt::format("it would erase {}. Edit that file instead", theirs.describe()));
        if (is_rules || (setting.value.starts_with('^') && !theirs.value.starts_with('^')))
            utils::report(theirs.describe() + " stays in force beneath the winner, whose trials ran without it.");
    }
}

/// The winner's settings, each with the condition of its section. Throws SettingError.
std::vector<params::Setting> confined_winner(const Findings& group, const JobSettings& current) {
    const Comparison& comparison = group.comparison;
    const params::Registry& parameters = current.configuration->parameters();
    const base::Side& winner = comparison.sides.at(group.winner());
    for (const params::Setting& setting : base::settings_of(winner)) {
        if (comparison.is_live && !params::is_team_parameter(setting.name))
            throw SettingError(fmt::format("no live experiment can set {}", utils::quote(setting.name)));
        if (comparison.is_live && setting.name == "coll_rules_file" && !setting.value.empty() &&
            !setting.value.starts_with('/'))
            throw SettingError("the log does not say in which folder its coll_rules_file is");
        if (!comparison.is_live || setting.value.empty()) check_against_site(setting, parameters);
    }
    std::vector<params::Setting> side = base::settings_of(
        base::with_rules_copied(winner, comparison.folder, utils::value_of(current.environment, "HOME")));
    side = base::as_preferences(
        side, base::has_rules(parameters.settings()) || base::has_rules(base::settings_of(comparison.baseline)));

    std::vector<params::JobFacts> jobs = measured_jobs(group);
    if (jobs.empty()) jobs.emplace_back();
    std::vector<params::Setting> confined;
    for (const params::JobFacts& job : jobs) {
        for (const params::Setting& setting : side) {
            params::Setting own = setting;
            own.condition = condition_for(setting, job, parameters);
            const auto is_equal = [&](const params::Setting& one) { return one.packed() == own.packed(); };
            if (std::ranges::none_of(confined, is_equal)) confined.push_back(std::move(own));
        }
    }
    return confined;
}

/// Empty unless the winner's section would also hold for a group in which that side has lost or tied. Such groups
/// differ only in what no section can test, such as the settings beneath the sides.
std::string why_contested(const Findings& group, std::span<const Findings> groups) {
    const base::Side& winner = group.comparison.sides.at(group.winner());
    for (const params::JobFacts& job : measured_jobs(group)) {
        const params::Condition condition(job.as_condition());
        for (const Findings& other : groups) {
            const base::Sides& sides = other.comparison.sides;
            const std::size_t side = sides[0] == winner ? 0 : 1;
            if (sides.at(side) != winner || other.verdict == utils::Verdict::inconclusive ||
                (other.has_winner() && other.winner() == side))
                continue;
            if (std::ranges::any_of(other.comparison.jobs_of(side), [&](auto& one) { return condition.holds(one); }))
                return "no section can tell its jobs from those of a group in which it has not won";
        }
    }
    return {};
}

std::string as_lines(const std::vector<params::Setting>& settings) {
    std::string text;
    std::string section;
    for (const params::Setting& setting : settings) {
        if (setting.condition != section) text += '[' + (setting.condition.empty() ? "all" : setting.condition) + "]\n";
        section = setting.condition;
        text += params::setting_line(setting.name, setting.value, setting.adds);
    }
    return text + (section.empty() ? "" : "[all]\n");
}

/// Throws SettingError for a fault, or if the text would stop a job. Returns the warnings.
std::vector<std::string> review_text(const std::string& text, const std::string& name, const JobSettings& current) {
    const params::Settings settings = params::parse_file(text, params::Source::site_file, name);
    if (!settings.problems.empty()) throw SettingError(settings.problems.front());
    const TrialSite site(settings.values, current);
    for (const std::string& condition : conditions_in(settings.values)) {
        for (const auto configuration = site.configure(in_section(site.settings(true), condition));
             const params::Setting& unknown : configuration->unknown()) {
            if (unknown.origin.where.starts_with(name + ':'))
                throw SettingError(fmt::format("there is no parameter {} here", utils::quote(unknown.name)));
        }
    }
    const Review found = review(site);
    if (!found.stops.empty()) throw SettingError("with it, " + found.stops.front());
    return found.warnings;
}

}  // namespace

std::string winner_file(std::span<const Findings> groups, const std::string& name, const JobSettings& current) {
    std::vector<const Findings*> winners;
    for (const Findings& group : groups) {
        if (group.has_winner() && !group.comparison.sides.at(group.winner()).empty()) winners.push_back(&group);
    }
    // Of two winners for the same jobs, the more recent one comes later, and so takes precedence.
    std::ranges::stable_sort(winners, {}, [](const Findings* one) { return one->comparison.time; });
    std::string text = params::comment_line(
        fmt::format("Written by Tenon " PACKAGE_VERSION " on {:%Y-%m-%d}.", fmt::gmtime(std::time(nullptr))));
    const bool has_site_experiment =
        std::ranges::any_of(groups, [](const Findings& one) { return one.comparison.is_the_sites; });
    std::set<std::string> written;
    for (const Findings* group : winners) {
        try {
            if (has_site_experiment && !group->comparison.is_the_sites)
                throw SettingError("it is from a user's own experiment. To write it, name just its logs");
            if (const std::string why = why_contested(*group, groups); !why.empty()) throw SettingError(why);
            const std::string lines = as_lines(confined_winner(*group, current));
            review_text(lines, "its settings", current);
            for (const std::string& line : group->lines()) text += params::comment_line(line);
            if (measured_jobs(*group).empty())
                text += params::comment_line("No job left a receipt, so no section confines these settings.");
            if (written.insert(lines).second) text += lines;
        } catch (const SettingError& error) {
            const std::string message =
                fmt::format("the winner {} is not written: {}",
                            base::describe(group->comparison.sides.at(group->winner())), error.what());
            if (groups.size() == 1) throw Error(message);
            utils::report(fmt::format("for {}, {}", group->jobs(), message));
        }
    }
    if (written.empty()) return {};
    if (text.size() > params::largest_file)
        throw Error("the winners do not fit into one file. Judge fewer logs at once");
    std::ranges::for_each(review_text(text, name, current), utils::report);
    return text;
}

void review_side(const base::Side& side, const std::string& option, const JobSettings& current) {
    if (side.empty()) return;
    const Review found = review({base::settings_of(side, {params::Source::site_file, option}), current});
    for (const std::string& stop : found.stops)
        utils::report(fmt::format("{} is safe for a site only as --write saves it. As it stands, {}", option, stop));
    std::ranges::for_each(found.warnings, utils::report);
}

}  // namespace tenon::tools
