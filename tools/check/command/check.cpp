#include "tools/check/command/check.hpp"

#include "mca_params/values.hpp"
#include "tools/check/command/event.hpp"
#include "tools/check/command/report.hpp"
#include "tools/check/command/worker_runs.hpp"
#include "tools/exit_status.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

namespace tenon::tools {
namespace {

using check::Outcome;
using check::WorkerRuns;
using Names = std::vector<std::string>;

int rank_under_launcher() {
    return static_cast<int>(params::parse_integer(utils::value_of(utils::read_environment(), "PMIX_RANK")).value_or(0));
}

/// Decides which cases run, on how many ranks and with which settings.
class CheckPlan {
public:
    CheckPlan(const CheckOptions& options, const check::Cases& cases)
        : options_(options),
          cases_(cases),
          is_launched_(options.ranks == 0 && is_under_a_launcher()),
          rank_(is_launched_ ? rank_under_launcher() : 0),
          report_(options, cases, rank_ == 0),
          workers_(options, rank_, report_) {}

    int run() {
        if (const std::optional<Json> facts = workers_.inspect()) {
            run_cases_once();
            if (can_repeat_for(check::validating)) passes_with(check::validating, {"mca_validate", "true"});
            vary_parameters(*facts);
            list_gaps();
        }
        const int status = report_.conclude();
        if (rank_ == 0) return status;
        return workers_.wait_for_first_rank() ? failure : success;
    }

private:
    [[nodiscard]] bool is_named(const std::string& name) const { return std::ranges::count(options_.cases, name) != 0; }

    [[nodiscard]] std::vector<int> job_sizes() const {
        if (is_launched_ || report_.needs_mpi()) return {};
        return options_.ranks == 0 ? std::vector{2, 5} : std::vector{options_.ranks};
    }

    [[nodiscard]] Names names_of_cases(bool in_job, bool is_variation = false) const {
        const auto repeats_others = [](const std::string& name) {
            return name == check::validating || name == check::varying;
        };
        const bool names_none =
            is_variation ? std::ranges::all_of(options_.cases, repeats_others) : options_.cases.empty();
        Names names;
        for (const check::Case& one : cases_) {
            const bool is_wanted = is_named(one.name) || (names_none && (one.is_varied || !is_variation));
            if (is_wanted && one.needs_job() == in_job) names.push_back(one.name);
        }
        return names;
    }

    void run_cases_once() {
        const Names in_jobs = names_of_cases(true);
        if (is_launched_ && !report_.needs_mpi()) workers_.run({in_jobs, WorkerRuns::launched_job, options_.depth});
        if (rank_ == 0) workers_.run({names_of_cases(false), 0, options_.depth});
        for (const int ranks : job_sizes()) workers_.run({in_jobs, ranks, options_.depth});
        for (const std::string& name : report_.needs_mpi() ? in_jobs : Names())
            report_.add({name, 0, Outcome::skipped, "it runs only under `tenon mpi`"});
    }

    /// Whether to run that case, which repeats the others. A fault that they have found would only be reported again.
    [[nodiscard]] bool can_repeat_for(const char* name) const {
        const bool is_wanted = is_named(name) || (options_.cases.empty() && options_.depth != check::Depth::quick);
        return is_wanted && !is_launched_ && report_.count(Outcome::failed) == 0;
    }

    void vary_parameters(const Json& facts) {
        const bool can_run = can_repeat_for(check::varying);
        Names unvaried = facts.at("unvaried");
        Names at_fault;
        for (const check::Variation variation : facts.at("variations")) {
            const std::string& parameter = variation.first;
            if (!can_run || workers_.is_over()) {
                if (std::ranges::count(unvaried, parameter) == 0) unvaried.push_back(parameter);
            } else if (std::ranges::count(at_fault, parameter) == 0 && !passes_with(check::varying, variation)) {
                at_fault.push_back(parameter);
            }
        }
        if (!unvaried.empty()) report_.add_not_covered("other values of " + utils::join(unvaried, ", "));
    }

    bool passes_with(const char* name, const check::Variation& variation) {
        std::vector<int> sizes = job_sizes();
        sizes.insert(sizes.begin(), 0);
        check::Result result{name, 0, Outcome::skipped, {}, variation.first + " = " + variation.second};
        for (const int ranks : sizes) {
            const WorkerRuns::Tally tally =
                workers_.run({names_of_cases(ranks != 0, true), ranks, check::Depth::quick, variation});
            if (tally.failed != 0) return false;
            if (tally.passed != 0) result.outcome = Outcome::passed;
            if (!tally.reason_to_skip.empty()) result.detail = tally.reason_to_skip;
        }
        if (result.outcome == Outcome::passed) result.detail.clear();
        report_.add(result);
        return true;
    }

    void list_gaps() {
        if (!options_.cases.empty()) report_.add_not_covered("the cases that the command does not name");
        if (!is_launched_ && check::needs_peers(options_.framework))
            report_.add_not_covered("several hosts: start the check under a launcher");
    }

    const CheckOptions& options_;
    const check::Cases& cases_;
    bool is_launched_;
    int rank_;
    check::Report report_;
    WorkerRuns workers_;
};

}  // namespace

int check_component(const CheckOptions& options) {
    const check::Cases cases = check::cases_of(framework::framework_named(options.framework));
    Names names;
    for (const check::Case& one : cases) names.push_back(one.name);
    names.insert(names.end(), {check::validating, check::varying});
    for (const std::string& name : options.cases) {
        if (std::ranges::count(names, name) != 0) continue;
        throw UsageError(fmt::format("there is no case {}.{} There are: {}.", utils::quote(name),
                                     utils::suggestion(name, names), utils::join(names, ", ")));
    }
    if (options.ranks == 1 && check::needs_peers(options.framework))
        throw UsageError(fmt::format("one rank cannot put a {} to the test. Give -n 2 or more", options.framework));
    return CheckPlan(options, cases).run();
}

}  // namespace tenon::tools
