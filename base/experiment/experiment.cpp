#include "base/experiment/experiment.hpp"

#include "base/runtime/configure.hpp"
#include "base/runtime/job.hpp"
#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cmath>

namespace tenon::base {
namespace {

// Another team is at most this part of a block behind the world.
constexpr double stints_in_a_block = 8;

Side read_side(const params::Parameter& parameter, const std::filesystem::path& folder,
               const utils::Environment& environment) {
    const std::string text(utils::trim(parameter.value.text));
    const std::string origin = fmt::format("{}, {}", parameter.declaration.name, parameter.origin.where);
    if (text.empty()) return {};
    if (!text.starts_with('@') && !text.starts_with('-') && text.find('=') == std::string::npos)
        throw SettingError(parameter.describe() + " is no side. Write NAME=VALUE words, or @FILE");
    if (!text.starts_with('@')) return side_in(text.starts_with('-') ? text : "export " + text, origin);
    const std::string file =
        params::expand_home(text.substr(1), utils::value_of(environment, "HOME")).value_or(text.substr(1));
    try {
        return side_in(params::read_file(folder / file), file);
    } catch (const SettingError& error) {
        throw SettingError(fmt::format("{}: {}", parameter.describe(), error.what()));
    }
}

void require_switchable(const params::Parameter& parameter, const std::string& side) {
    const params::Declaration& declared = parameter.declaration;
    const bool is_a_teams = declared.owner.starts_with("barrier_") || declared.owner.starts_with("coll_") ||
                            declared.name == "barrier" || declared.name == "coll" ||
                            declared.name.starts_with("coll_rules");
    if (!is_a_teams) {
        throw SettingError(
            fmt::format("{} sets {}, which cannot change while a job runs. A live experiment takes barrier, "
                        "coll, their rules and their components' parameters. Use `tenon ab` for the rest",
                        side, declared.name));
    }
    if (parameter.origin.source == params::Source::override_file)
        throw SettingError(fmt::format("{} would have no effect, because of {}", side, parameter.describe()));
}

/// So that a stint takes about that long. A multiple of 12 holds whole steps of more programs.
std::uint64_t calls_for(Experiment::Seconds wanted, std::uint64_t calls, Experiment::Seconds taken) {
    const double factor = std::min(wanted / std::max(taken, Experiment::Seconds(1e-9)), 8.0);
    const auto next = static_cast<std::uint64_t>(std::clamp(factor * static_cast<double>(calls), 1.0, 1e12));
    return next < 12 ? next : next - next % 12;
}

}  // namespace

std::unique_ptr<Experiment> Experiment::of(const Job& job, const utils::Environment& environment,
                                           framework::JobServices& services) {
    const bool is_asked_for =
        !job.parameters()["experiment_a"].text.empty() || !job.parameters()["experiment_b"].text.empty();
    return is_asked_for ? std::make_unique<Experiment>(job, environment, services) : nullptr;
}

std::unique_ptr<framework::Configuration> Experiment::configure_side(std::size_t index,
                                                                     const framework::Configuration& current,
                                                                     const std::filesystem::path& folder,
                                                                     const utils::Environment& environment,
                                                                     Side& side) {
    const std::string name = std::string("experiment_") + side_names.at(index);
    side = read_side(current.parameters().at(name), folder, environment);
    params::Settings settings;
    settings.values.assign(current.parameters().settings().rbegin(), current.parameters().settings().rend());
    for (const auto& [parameter, value] : side)
        settings.values.push_back({parameter, value, {params::Source::command_line, name}});

    auto configuration = configure(std::move(settings), environment);
    refuse_new_problems(*configuration, current);
    for (const auto& [parameter, value] : side) require_switchable(configuration->parameters().at(parameter), name);
    side = in_canonical_form(side, configuration->parameters());
    return configuration;
}

Experiment::Experiment(const Job& job, const utils::Environment& environment, framework::JobServices& services)
    : job_(job), block_time_(job.parameters()["experiment_block"].duration()) {
    for (std::size_t index = 0; index < sides_.size(); ++index) {
        configurations_.at(index) =
            configure_side(index, job.configuration(), job.launch_folder(), environment, sides_.at(index));
        configurations_.at(index)->catalog().join(services, job.parameters()["usage_summary"].text != "off");
    }
    if (job.place().rank == 0) open_log();
}

void Experiment::check_agreement(TeamState& world) const {
    const std::uint64_t own = utils::mix(utils::mix(0, describe(sides_[0])), describe(sides_[1]));
    const auto [most, inverse_of_least] = world.highest(std::array{own, ~own}, {.name = "start-up"});
    if (most != ~inverse_of_least)
        throw SettingError("the files that experiment_a or experiment_b name differ from node to node");
}

void Experiment::open_log() {
    run_ = fmt::format("{:016x}", utils::random_token());
    log_path_ = job_.path_in("experiment_log");
    if (std::error_code error; std::filesystem::is_directory(log_path_, error))
        log_path_ /= "tenon-experiment-" + run_ + ".jsonl";
    log_path_ = log_path_.lexically_normal();
    log_ = utils::FileDescriptor(::open(log_path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!log_) {
        const std::string why = utils::errno_text();
        throw SettingError(fmt::format("{}: cannot write {}: {}", job_.parameters().at("experiment_log").describe(),
                                       utils::quote(log_path_.native()), why));
    }
    std::array<std::vector<std::string>, 2> members;
    for (std::size_t index = 0; index < sides_.size(); ++index) {
        for (const auto& [name, value] : sides_.at(index))
            members.at(index).push_back(utils::json_string(name) + ':' + utils::json_string(value));
    }
    // An earlier job may have been killed in the middle of a line.
    append(fmt::format(
        R"({}{{"format":{},"kind":"blocks","run":"{}","time":{},"a":{{{}}},"b":{{{}}},"command":[{}],"ranks":{}}})",
        ::lseek(log_.get(), 0, SEEK_END) > 0 ? "\n" : "", trial_log_format, run_, std::time(nullptr),
        utils::join(members[0], ","), utils::join(members[1], ","), utils::json_string(program_invocation_name),
        job_.place().size));
}

void Experiment::append(const std::string& line) {
    if (!log_ || utils::write_all(log_.get(), line + '\n')) return;
    const std::string why = utils::errno_text();
    utils::report(fmt::format("cannot write {}: {}. The job goes on, and logs no more blocks.",
                              utils::quote(log_path_.native()), why));
    log_ = {};
}

// A pair counts if the one before it has shown that its length is about right. Its own times have no say in that.
Stint Experiment::next_for_world(const Stint& last, Seconds taken) {
    was_first_of_pair_ = is_first_of_pair_ && last.calls != 0;
    was_pair_counted_ = is_pair_counted_ && last.calls != 0;
    is_first_of_pair_ = !was_first_of_pair_;
    if (was_first_of_pair_) return {1 - last.side, last.calls};

    const utils::Verdict verdict = test_.verdict();
    const bool has_worse_total =
        verdict != utils::Verdict::no_difference && (times_[1] < times_[0]) != (verdict == utils::Verdict::b);
    if (verdict != utils::Verdict::inconclusive && !has_worse_total &&
        job_.parameters()["experiment_keep_winner"].boolean())
        return {verdict == utils::Verdict::b ? 1U : 0U, Stint::for_good};
    const Seconds usual = (first_time_ + taken) / 2;
    is_pair_counted_ = is_sized_ = last.calls != 0 && (is_sized_ || usual * 8 >= block_time_);
    return {utils::random_token() % 2, last.calls == 0 ? 1 : calls_for(block_time_, last.calls, usual)};
}

Stint Experiment::start_over() {
    ++pair_number_;
    is_sized_ = false;
    return next_for_world({}, {});
}

Stint Experiment::next_for_another_team(const Stint& last, Seconds taken) const {
    if (has_ended_) return {current_side_, Stint::for_good};
    return {current_side_, last.calls == 0 ? 1 : calls_for(block_time_ / stints_in_a_block, last.calls, taken)};
}

void Experiment::change_block(const Stint& last, Seconds taken, const Stint& next) {
    current_side_ = next.side;
    has_ended_ = next.calls == Stint::for_good;
    if (job_.place().rank != 0) return;
    if (was_pair_counted_) count_block(last, taken);
    if (was_first_of_pair_) first_time_ = taken;
    if (has_ended_) {
        utils::report(fmt::format("the experiment ends after {} pairs of blocks, and the job stays with {}: {}.",
                                  pairs_, side_names.at(next.side), describe(sides_.at(next.side))));
    }
}

void Experiment::count_block(const Stint& block, Seconds taken) {
    append(fmt::format(R"({{"run":"{}","pair":{},"side":"{}","status":"ok","value":{},"calls":{}}})", run_,
                       pair_number_, side_names.at(block.side), taken.count() / static_cast<double>(block.calls),
                       block.calls));
    if (was_first_of_pair_) return;
    ++pairs_;
    ++pair_number_;
    times_.at(block.side) += taken;
    times_.at(1 - block.side) += first_time_;
    test_.add(std::log(block.side == 1 ? taken / first_time_ : first_time_ / taken));
}

void Experiment::conclude() const {
    if (job_.place().rank != 0) return;
    utils::report(pairs_ == 0
                      ? "the experiment has logged no pair of blocks, since the world team made too few collective "
                        "calls. Lower experiment_block, or use `tenon ab`."
                      : fmt::format("the experiment has logged {} pairs of blocks, which cover {:.0f}% of the job's "
                                    "time. For the verdict: tenon ab --from {}",
                                    pairs_, 100 * (times_[0] + times_[1]) / job_.age(),
                                    utils::quote(log_path_.native())));
}

}  // namespace tenon::base
