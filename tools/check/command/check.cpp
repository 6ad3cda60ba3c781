#include "tools/check/command/check.hpp"

#include "mca_params/values.hpp"
#include "tools/check/command/event.hpp"
#include "tools/check/command/report.hpp"
#include "tools/child_process.hpp"
#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "tools/program.hpp"
#include "utils/log.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <list>
#include <thread>

namespace tenon::tools {
namespace {

using check::Event;
using check::Outcome;
using Names = std::vector<std::string>;

// An external launcher ends all ranks when one fails. So the other ranks wait this long, to let rank 0 report first.
constexpr std::chrono::seconds head_start{3};

/// Starts the workers, follows their events, and turns crashes and hangs into failed cases.
class WorkerSupervisor {
public:
    WorkerSupervisor(const CheckOptions& options, const check::Cases& cases)
        : options_(options),
          cases_(cases),
          is_launched_(options.ranks == 0 && is_under_a_launcher()),
          rank_(is_launched_ ? utils::value_of(environment_, "PMIX_RANK") : "0"),
          report_(options, cases, is_first()) {
        options.settings.command_line.write_to(environment_);
    }

    int run() {
        if (run_worker({}, 0) && report_.count(Outcome::failed) == 0) {
            select_the_component();
            const Names in_jobs = report_.needs_mpi() ? Names() : names_of_cases(true);
            if (is_launched_) run_all(in_jobs, launched_job);
            if (is_first()) run_all(names_of_cases(false), 0);
            for (const int ranks : is_launched_ ? std::vector<int>() : job_sizes()) run_all(in_jobs, ranks);
            for (const std::string& name : report_.needs_mpi() ? names_of_cases(true) : Names())
                report_.add(name, 0, Outcome::skipped, "it runs only under `tenon mpi`");
        }
        const int status = report_.conclude();
        if (is_first()) return status;
        if (!stuck_.empty() || has_lost_a_worker_) std::this_thread::sleep_for(head_start);
        return has_lost_a_worker_ ? failure : success;
    }

private:
    static constexpr int launched_job = -1;

    [[nodiscard]] bool is_first() const { return rank_ == "0" || rank_.empty(); }
    [[nodiscard]] std::vector<int> job_sizes() const {
        return options_.ranks == 0 ? std::vector{2, 5} : std::vector{options_.ranks};
    }

    [[nodiscard]] Names names_of_cases(bool in_job) const {
        Names names;
        for (const check::Case& one : cases_) {
            const bool is_wanted = options_.cases.empty() || std::ranges::count(options_.cases, one.name) != 0;
            if (is_wanted && one.needs_job() == in_job) names.push_back(one.name);
        }
        return names;
    }

    // Selects the component under test first, and the framework's other components after it. They take over whatever it
    // declines, so a case can tell a refusal from a fault.
    void select_the_component() {
        Names list = {options_.name};
        list.insert(list.end(), others_.begin(), others_.end());
        params::CommandLine line{
            .settings = {{options_.framework, utils::join(list, ",")}, {"coll_rules", ""}, {"coll_rules_file", ""}}};
        if (options_.framework == "scheduler") line.settings.emplace_back("scheduler_workers", "3");
        line.write_to(environment_);
    }

    /// Runs the named cases. If a worker dies, its current case fails, and a new worker continues with the remaining
    /// ones.
    void run_all(Names names, int ranks) {
        for (std::size_t before = 0; !names.empty() && std::exchange(before, names.size()) != names.size();) {
            reached_.clear();
            run_worker(names, ranks);
            std::erase_if(names, [&](const std::string& name) { return std::ranges::count(reached_, name) != 0; });
            if (ranks == launched_job || has_hung_) break;
        }
        for (const std::string& name : names) report_.add(name, size_of(ranks), Outcome::not_run, "");
    }

    [[nodiscard]] int size_of(int ranks) const { return ranks == launched_job ? launched_size_ : ranks; }

    [[nodiscard]] Names command_for(const Names& names, int ranks) const {
        Names command;
        if (ranks > 0) command = {own_program(), "run", "-n", std::to_string(ranks)};
        command.insert(command.end(),
                       {own_program(), "check", "--worker", "--timeout", params::format_duration(options_.time_limit)});
        if (ranks > 0) command.insert(command.end(), {"-n", std::to_string(ranks)});
        if (options_.simulated_ranks != 0)
            command.insert(command.end(), {"--simulated-ranks", std::to_string(options_.simulated_ranks)});
        command.insert(command.end(), {"--", options_.framework, options_.name});
        command.insert(command.end(), names.begin(), names.end());
        return command;
    }

    /// Returns whether the worker has ended normally.
    bool run_worker(const Names& names, int ranks) {
        if (has_hung_) return false;
        ChildProcess& worker = stuck_.emplace_back(command_for(names, ranks), environment_);
        std::string current = names.empty() ? check::loading : check::starting;
        bool has_failed = false;
        const auto limit = [&] {
            return ChildProcess::Clock::now() + options_.time_limit + (is_first() ? 0 : 1) * head_start;
        };
        for (auto deadline = limit(); const std::optional<ChildProcess::Line> line = worker.next_line(deadline);) {
            const std::optional<Event> event = line->is_error ? std::nullopt : Event::in(line->text);
            if (!event) continue;
            if (event->kind == Event::began) {
                reached_.push_back(current = event->text);
                has_failed = false;
                deadline = limit();
            } else if (!std::exchange(has_failed, has_failed || event->kind == Event::failed)) {
                take(*event, current, size_of(ranks), worker);
                if (event->kind == Event::passed || event->kind == Event::skipped) current = check::ending;
            }
        }
        const std::optional<RankProcess::Ending> ending = worker.ending();
        const bool has_ended_well = ending && ending->status() == 0 && (current == check::ending || has_failed);
        if (!has_ended_well && !has_failed) {
            const std::string cause =
                !ending ? "it hung: the case had not ended after " + params::format_duration(options_.time_limit)
                        : describe_end(*ending);
            take({Event::failed, cause}, current, size_of(ranks), worker);
        }
        has_hung_ = !ending;
        has_lost_a_worker_ |= !has_ended_well;
        if (ending || ranks != launched_job) stuck_.pop_back();
        return has_ended_well;
    }

    static std::string describe_end(const RankProcess::Ending& ending) {
        if (ending.status() <= 128) return "it ended the process: " + describe(ending);
        return "it crashed: " + describe({true, ending.status() - 128});
    }

    void take(const Event& event, const std::string& name, int ranks, const ChildProcess& worker) {
        switch (event.kind) {
            case Event::refused: throw UsageError(event.text);
            case Event::found: {
                const auto facts = tools::parse_json(event.text);
                others_ = facts.at("others");
                return report_.describe_module(facts);
            }
            case Event::joined: launched_size_ = std::stoi(event.text); return;
            case Event::skipped: return report_.add(name, ranks, Outcome::skipped, event.text);
            case Event::failed:
                if (!is_first() && !event.text.starts_with("on rank"))
                    utils::report(fmt::format("the case {} has failed on rank {}: {}", name, rank_, event.text));
                return report_.add(name, ranks, Outcome::failed, event.text, worker.last_errors());
            default:
                if (name != check::ending) report_.add(name, ranks, Outcome::passed, "");
        }
    }

    const CheckOptions& options_;
    const check::Cases& cases_;
    utils::Environment environment_ = utils::read_environment();
    bool is_launched_;
    std::string rank_;
    check::Report report_;
    Names others_;   // the framework's other components
    Names reached_;  // the cases that the last worker has begun
    int launched_size_ = 0;
    bool has_hung_ = false;  // a hang ends the check, since every later case might hang too
    bool has_lost_a_worker_ = false;
    // Holds the running worker. A hung worker in an external launcher's job stays here until the report is out, because
    // killing it may make the launcher end this process too.
    std::list<ChildProcess> stuck_;
};

}  // namespace

int check_component(const CheckOptions& options) {
    const check::Cases cases = check::cases_of(framework::framework_named(options.framework));
    Names names;
    for (const check::Case& one : cases) names.push_back(one.name);
    for (const std::string& name : options.cases) {
        if (std::ranges::count(names, name) != 0) continue;
        throw UsageError(fmt::format("there is no case {}.{} There are: {}.", utils::quote(name),
                                     utils::suggestion(name, names), utils::join(names, ", ")));
    }
    if (options.ranks == 1 && check::needs_peers(options.framework))
        throw UsageError(fmt::format("one rank cannot put a {} to the test. Give -n 2 or more", options.framework));
    return WorkerSupervisor(options, cases).run();
}

}  // namespace tenon::tools
