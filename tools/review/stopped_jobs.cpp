#include "tools/review/stopped_jobs.hpp"

#include "framework/transport/transport.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace tenon::tools {
namespace {

constexpr std::uint64_t most_ranks_planned = 16384;
constexpr std::size_t most_shapes_named = 4;

struct TrialJob {
    [[nodiscard]] check::Cluster cluster() const {
        return {.ranks = static_cast<int>(std::min(*facts.ranks, most_ranks_planned)),
                .nodes = static_cast<int>(std::min(*facts.nodes, most_ranks_planned)),
                .is_oversubscribed = is_oversubscribed,
                .is_guest = *facts.is_mpi,
                .transport = *facts.transport};
    }

    [[nodiscard]] std::string shape() const {
        if (facts.ranks == 1) return "1 rank";
        return fmt::format("{} {}ranks on {} node{}", *facts.ranks, is_oversubscribed ? "oversubscribed " : "",
                           *facts.nodes, facts.nodes == 1 ? "" : "s");
    }

    auto operator<=>(const TrialJob&) const = default;

    params::JobFacts facts;
    bool is_oversubscribed;
};

std::set<TrialJob> trial_jobs(const TrialSite& site) {
    struct Shape {
        std::uint64_t ranks;
        std::uint64_t nodes;
        bool is_oversubscribed = false;
    };
    constexpr std::array<Shape, 8> shapes = {
        {{1, 1}, {2, 1}, {24, 1}, {24, 1, true}, {2, 2}, {7, 3}, {64, 4, true}, {1024, 32}}};
    std::vector<TrialJob> usual;
    for (const std::string& transport : site.transports()) {
        for (const Shape& shape : shapes) {
            for (const bool is_mpi : {false, true}) {
                usual.push_back({{"any-program", "", shape.ranks, shape.nodes, transport, is_mpi, {"any-host"}},
                                 shape.is_oversubscribed});
            }
        }
    }
    std::set<TrialJob> jobs;
    for (const std::string& text : conditions_in(site.settings(true))) {
        const params::Condition condition(text);
        for (std::size_t alternative = 0; alternative < condition.alternatives(); ++alternative) {
            for (const TrialJob& job : usual)
                jobs.insert({condition.example_like(job.facts, alternative), job.is_oversubscribed});
        }
    }
    std::erase_if(jobs, [](const TrialJob& job) { return !suits(*job.facts.transport, job.cluster()); });
    return jobs;
}

std::string why_no_plan(framework::Configuration& configuration, const TrialJob& job) {
    const check::Cluster cluster = job.cluster();
    const framework::Framework& transports = framework::transport_framework();
    const framework::Filter allowed = configuration.filter(transports);
    if (std::ranges::none_of(configuration.catalog().names(transports),
                             [&](const std::string& name) { return allowed.allows(name) && suits(name, cluster); })) {
        return configuration.parameters().at(transports.name).describe() +
               " allows no transport that reaches all ranks";
    }
    if (!allowed.allows(cluster.transport)) return {};  // the job takes another, which is tried too
    const check::SimulatedJob simulated(configuration, cluster);
    const framework::TeamPlan plan = cluster.plan(configuration);
    for (framework::Operation operation = 0; operation < framework::operation_count; ++operation) {
        const std::vector<framework::SizeRule>& routes = plan.coll.routes.at(operation);
        if (cluster.is_guest || cluster.ranks == 1 ||
            std::ranges::count(routes, framework::SizeRule::nowhere, &framework::SizeRule::instance) == 0)
            continue;
        return fmt::format("no component does {}, with {}", framework::operation_names.at(operation),
                           plan.coll.selection.setting());
    }
    return {};
}

/// Plans jobs under some settings. Jobs to which the same sections apply share a configuration.
class JobPlanner {
public:
    JobPlanner(const TrialSite& site, bool with_own) : site_(site), settings_(site.settings(with_own)) {
        for (const std::string& text : conditions_in(settings_)) conditions_.emplace(text, params::Condition(text));
    }

    /// Empty if the job runs.
    std::string why_stopped(const TrialJob& job) try {
        std::set<std::string> holding;
        for (const auto& [text, condition] : conditions_) {
            if (condition.holds(job.facts)) holding.insert(text);
        }
        if (holding != holding_ || !configuration_) {
            std::vector<params::Setting> settings = settings_;
            for (params::Setting& setting : settings) setting.applies = holding.contains(setting.condition);
            configuration_ = site_.configure(std::move(settings));
            holding_ = std::move(holding);
        }
        return why_no_plan(*configuration_, job);
    } catch (const SettingError& error) {
        return error.what();
    }

private:
    const TrialSite& site_;
    std::vector<params::Setting> settings_;
    std::map<std::string, params::Condition> conditions_;
    std::set<std::string> holding_;
    std::unique_ptr<framework::Configuration> configuration_;
};

/// The jobs that are stopped for one cause.
struct StoppedJobs {
    void add(const TrialJob& job) {
        if (std::ranges::count(shapes, job.shape()) == 0) shapes.push_back(job.shape());
        transports[job.shape()].push_back(*job.facts.transport);
    }

    [[nodiscard]] std::string describe() const {
        std::vector<std::string> named;
        for (const std::string& shape : shapes) {
            const std::set<std::string> distinct(transports.at(shape).begin(), transports.at(shape).end());
            named.push_back(shape + " over " + utils::join(std::vector(distinct.begin(), distinct.end()), " or "));
        }
        if (named.size() > most_shapes_named) {
            named.erase(named.begin() + most_shapes_named - 1, named.end() - 1);
            named.back() += ", and others";
        }
        return utils::join(named, "; ");
    }

    std::string why;
    std::vector<std::string> shapes = {};
    std::map<std::string, std::vector<std::string>> transports = {};  // by shape
};

/// An error lists each component on a line of its own. Only those that have declined say anything new.
std::string on_one_line(const std::string& error) {
    std::vector<std::string> lines = utils::split(error, '\n');
    std::string text = lines.front();
    for (const std::string& line : lines) {
        if (const std::size_t at = line.find(" declined: "); at != std::string::npos)
            text += ' ' + line.substr(0, line.find(' ')) + line.substr(at) + '.';
    }
    return text;
}

}  // namespace

// Tenon's other transports reach any rank. A vendor's is taken to, since only a real job can tell.
bool suits(const std::string& transport, const check::Cluster& cluster) {
    return transport == "shm" ? cluster.nodes == 1 : transport != "native" || cluster.is_guest;
}

Review find_stopped_jobs(const TrialSite& site) {
    JobPlanner with(site, true);
    JobPlanner without(site, false);
    std::map<std::pair<bool, std::string>, StoppedJobs> by_cause;
    for (const TrialJob& job : trial_jobs(site)) {
        const std::string why = with.why_stopped(job);
        if (why.empty() || !without.why_stopped(job).empty()) continue;
        const std::pair key(*job.facts.is_mpi, why.substr(0, why.find('\n')));
        by_cause.try_emplace(key, StoppedJobs{on_one_line(why)}).first->second.add(job);
    }
    Review review;
    for (const auto& [key, jobs] : by_cause) {
        if (!key.first) {
            review.stops.push_back(fmt::format("jobs of {} cannot run: {}", jobs.describe(), jobs.why));
        } else if (!by_cause.contains({false, key.second})) {
            review.warnings.push_back(
                fmt::format("MPI jobs of {} would run on their MPI alone: {}", jobs.describe(), jobs.why));
        }
    }
    return review;
}

}  // namespace tenon::tools
