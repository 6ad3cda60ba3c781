#include "tools/check/command/worker_runs.hpp"

#include "mca_params/values.hpp"
#include "tools/json_text.hpp"
#include "tools/program.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <thread>

namespace tenon::check {
namespace {

using tools::ChildProcess;
using Words = std::vector<std::string>;

// An external launcher ends all ranks when one fails. So the other ranks wait this long, to let rank 0 report first.
constexpr std::chrono::seconds head_start{3};

std::string describe_end(const tools::RankProcess::Ending& ending) {
    if (ending.status() <= 128) return "it ended the process: " + tools::describe(ending);
    return "it crashed: " + tools::describe({true, ending.status() - 128});
}

/// The options that a worker shares with the command that repeats its failure.
Words shared_options(const tools::CheckOptions& options, const WorkerRuns::Order& order) {
    Words words;
    if (order.ranks > 0) words = {"-n", std::to_string(order.ranks)};
    if (order.depth != Depth::usual) words.emplace_back(order.depth == Depth::quick ? "--quick" : "--thorough");
    if (options.time_limit != tools::CheckOptions::usual_time_limit)
        words.insert(words.end(), {"--timeout", params::format_duration(options.time_limit)});
    if (options.simulated_ranks != 0)
        words.insert(words.end(), {"--simulated-ranks", std::to_string(options.simulated_ranks)});
    return words;
}

}  // namespace

WorkerRuns::WorkerRuns(const tools::CheckOptions& options, int rank, Report& report)
    : options_(options), rank_(rank), report_(report) {}

std::optional<tools::Json> WorkerRuns::inspect() {
    return run_worker({{}, 0, options_.depth}) && tally_.failed == 0 ? facts_ : std::nullopt;
}

WorkerRuns::Tally WorkerRuns::run(Order order) {
    tally_ = {};
    Words& names = order.cases;
    for (std::size_t before = 0; !names.empty() && std::exchange(before, names.size()) != names.size() && !is_over();) {
        reached_.clear();
        run_worker(order);
        std::erase_if(names, [&](const std::string& name) { return std::ranges::count(reached_, name) != 0; });
        if (order.ranks == launched_job || order.variation) break;
    }
    for (const std::string& name : order.variation ? Words() : names)
        report_.add({name, size_of(order), Outcome::not_run});
    return tally_;
}

bool WorkerRuns::is_over() const { return has_hung_ || (options_.stops_early && report_.count(Outcome::failed) != 0); }

bool WorkerRuns::wait_for_first_rank() const {
    if (!workers_.empty() || has_lost_a_worker_) std::this_thread::sleep_for(head_start);
    return has_lost_a_worker_;
}

int WorkerRuns::size_of(const Order& order) const { return order.ranks == launched_job ? launched_size_ : order.ranks; }

Words WorkerRuns::worker_command(const Order& order) const {
    Words command;
    if (order.ranks > 0) command = {tools::own_program(), "run", "-n", std::to_string(order.ranks)};
    command.insert(command.end(), {tools::own_program(), "check", "--worker"});
    std::ranges::copy(shared_options(options_, order), std::back_inserter(command));
    if (options_.stops_early || order.variation) command.emplace_back("--fail-fast");
    command.insert(command.end(), {"--", options_.framework, options_.name});
    command.insert(command.end(), order.cases.begin(), order.cases.end());
    return command;
}

// The component under test is selected first. The framework's other components take over whatever it declines, so a
// case can tell a refusal from a fault.
utils::Environment WorkerRuns::worker_environment(const Order& order) const {
    utils::Environment environment = utils::read_environment();
    options_.settings.command_line.write_to(environment);
    if (order.cases.empty()) return environment;
    params::CommandLine line{
        .settings = {{options_.framework, options_.name + ",*"}, {"coll_rules", ""}, {"coll_rules_file", ""}}};
    if (options_.framework == "scheduler") line.settings.emplace_back("scheduler_workers", "3");
    if (order.variation) line.settings.push_back(*order.variation);
    line.write_to(environment);
    return environment;
}

std::string WorkerRuns::command_to_repeat(const Order& order, const std::string& name) const {
    Words words = {"tenon", "check", options_.framework, options_.name};
    if (name == starting || name == ending) {
        words.insert(words.end(), order.cases.begin(), order.cases.end());
    } else if (name != loading) {
        words.push_back(name);
    }
    std::ranges::copy(shared_options(options_, order), std::back_inserter(words));
    params::CommandLine line = options_.settings.command_line;
    if (order.variation) line.settings.push_back(*order.variation);
    for (const std::string& file : line.tune_files) words.insert(words.end(), {"--tune", file});
    for (const auto& [parameter, value] : line.settings) words.insert(words.end(), {"--mca", parameter, value});
    return (order.ranks == launched_job ? "LAUNCHER " : "") + tools::describe_command(words);
}

bool WorkerRuns::run_worker(const Order& order) {
    ChildProcess& worker = workers_.emplace_back(worker_command(order), worker_environment(order));
    std::string current = order.cases.empty() ? loading : starting;
    std::string step;
    bool has_failed = false;
    const auto limit = [&] {
        return ChildProcess::Clock::now() + options_.time_limit + (rank_ == 0 ? 0 : 1) * head_start;
    };
    for (auto deadline = limit(); const std::optional<ChildProcess::Line> line = worker.next_line(deadline);) {
        std::optional<Event> event = line->is_error ? std::nullopt : Event::in(line->text);
        if (!event) continue;
        if (event->kind == Event::began) {
            reached_.push_back(current = event->text);
            step.clear();
            has_failed = false;
            deadline = limit();
        } else if (event->kind == Event::trying) {
            step = event->text;
            deadline = limit();
        } else if (!std::exchange(has_failed, has_failed || event->kind == Event::failed)) {
            if (has_failed && !step.empty() && event->text.find(step) == std::string::npos)
                event->text += fmt::format(" (while trying {})", step);
            take(*event, current, order);
            if (event->kind == Event::passed || event->kind == Event::skipped) {
                current = ending;
                step.clear();
            }
        }
    }
    const std::optional<tools::RankProcess::Ending> end = worker.ending();
    const bool has_ended_well = end && end->status() == 0 && (current == ending || has_failed);
    if (!has_ended_well && !has_failed) {
        const std::string cause =
            !end ? "it hung: the case had not ended after " + params::format_duration(options_.time_limit)
                 : describe_end(*end);
        take({Event::failed, step.empty() ? cause : fmt::format("{} (while trying {})", cause, step)}, current, order);
    }
    has_hung_ = !end;
    has_lost_a_worker_ |= !has_ended_well;
    if (end || order.ranks != launched_job) workers_.pop_back();
    return has_ended_well;
}

void WorkerRuns::take(const Event& event, const std::string& name, const Order& order) {
    Result result{name, size_of(order), Outcome::passed, event.text};
    switch (event.kind) {
        case Event::refused: throw UsageError(event.text);
        case Event::found: return report_.describe_module(facts_.emplace(tools::parse_json(event.text)));
        case Event::joined: launched_size_ = std::stoi(event.text); return;
        case Event::not_covered:
            if (!order.variation) report_.add_not_covered(event.text);
            return;
        case Event::failed:
            ++tally_.failed;
            if (rank_ != 0 && !event.text.starts_with("on rank"))
                utils::report(fmt::format("the case {} has failed on rank {}: {}", name, rank_, event.text));
            result.outcome = Outcome::failed;
            if (order.variation) result.setting = order.variation->first + " = " + order.variation->second;
            result.repeat = command_to_repeat(order, name);
            result.output = workers_.back().last_errors();
            return report_.add(result);
        case Event::skipped:
            result.outcome = Outcome::skipped;
            tally_.reason_to_skip = event.text;
            break;
        default:
            if (name == ending) return;
            ++tally_.passed;
    }
    if (!order.variation) report_.add(result);
}

}  // namespace tenon::check
