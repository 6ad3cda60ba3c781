#include "tools/run/supervisor.hpp"

#include "base/bootstrap/bootstrap.hpp"
#include "base/health/stall_report.hpp"
#include "mca_params/values.hpp"
#include "tools/exit_status.hpp"
#include "tools/ps/proc_reader.hpp"
#include "tools/run/first_failure.hpp"
#include "tools/run/pmix_events.hpp"
#include "utils/host_name.hpp"
#include "utils/number_ranges.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <chrono>

namespace tenon::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Clock::time_point never = Clock::time_point::max();

// The delay between a failure and SIGTERM. Ranks often fail together, and the first to exit may not be the one that
// prints the cause.
constexpr auto time_to_explain = 100ms;
/// The delay between SIGTERM and SIGKILL.
constexpr auto time_to_terminate = 1s;

// When one rank ends the job on purpose, waiting ranks get this long to notice it and to flush their output.
constexpr auto time_to_flush = 1s;

// How long to wait for the rank that the others blame. It may be slow to unwind, and it has the message that matters.
constexpr auto time_for_blamed_rank = 10s;

// After a request to end, ranks may be saving their work, and some take longer than others.
constexpr auto time_to_save = 30s;

class Supervisor {
public:
    explicit Supervisor(const Supervision& supervision)
        : given_(supervision),
          ranks_(given_.ranks),
          state_(given_.state),
          signals_(given_.signals),
          options_(given_.options) {
        if (options_.timeout) job_deadline_ = Clock::now() + *options_.timeout;
    }

    Outcome run() {
        for (;;) {
            while (const std::optional<SignalInbox::Signal> signal = signals_.take()) pass_on(*signal);
            const bool all_have_ended = check_ranks();
            if (all_have_ended) break;
            if (Clock::now() >= job_deadline_) time_out();
            if (Clock::now() >= deadline_) escalate();
            wait_for_event();
        }
        if (has_outcome()) signal_all(SIGKILL);  // kills the processes that the ranks had started
        return outcome_;
    }

private:
    [[nodiscard]] bool has_outcome() const { return outcome_.status != success || was_ended_; }

    void signal_all(int number) const {
        for (const RankProcess& rank : ranks_) rank.signal(number);
    }

    void pass_on(SignalInbox::Signal signal) {
        const int number = signal.number;
        if (number == SIGTSTP) {
            signal_all(SIGSTOP);
            ::raise(SIGSTOP);
        } else if (number == SIGINT && signal.was_typed && is_debugging()) {
            ranks_[static_cast<std::size_t>(options_.debugger->rank)].signal(SIGINT);
        } else if (signal.asks_to_end()) {
            signal_all(number == SIGINT && was_asked_to_end_by(SIGINT) ? SIGKILL : number);
            signal_all(SIGCONT);
            outcome_.request_to_end = signal;
        } else if (number != SIGCHLD) {
            signal_all(number);
        }
    }

    [[nodiscard]] bool is_debugging() const {
        return options_.debugger && !ranks_[static_cast<std::size_t>(options_.debugger->rank)].ending();
    }

    [[nodiscard]] bool was_asked_to_end_by(int number) const {
        return outcome_.request_to_end && outcome_.request_to_end->number == number;
    }

    // Returns whether all ranks have ended. The exit statuses are collected before the JobState is read, because a
    // rank's PMIx calls are all recorded there before it exits.
    bool check_ranks() {
        std::vector<std::optional<RankProcess::Ending>> endings(ranks_.size());
        std::ranges::transform(ranks_, endings.begin(), &RankProcess::ending);
        state_.change([&](JobState::Job& job) {
            for (std::size_t rank = 0; rank < endings.size(); ++rank) job.ranks[rank].ending = endings[rank];
        });
        const JobState::Job job = state_.take();
        next_check_ = never;
        if (!has_outcome()) check_for_failure(job);
        if (!has_outcome()) check_for_late_ranks(job);
        return std::ranges::all_of(endings, [](const auto& ending) { return ending.has_value(); });
    }

    void check_for_failure(const JobState::Job& job) {
        const std::optional<FirstFailure> first = find_failure(job, [this](int signal) {
            return was_asked_to_end_by(signal) || (signal == SIGPIPE && given_.has_lost_reader());
        });
        if (!first) return;
        if (first->is_intended) {
            was_ended_ = true;
            outcome_.status = first->status;
            deadline_ = Clock::now() + time_to_flush;
            return;
        }
        const auto blamed = static_cast<std::size_t>(job.blamed.value_or(-1));
        if (blamed < job.ranks.size() && !job.ranks[blamed].ending && !job.ranks[blamed].abort) {
            blame_deadline_ = std::min(blame_deadline_, Clock::now() + time_for_blamed_rank);
            next_check_ = blame_deadline_;
            if (Clock::now() < blame_deadline_) return;
        }
        outcome_.status = first->status;
        outcome_.message = first->message;
        if (const auto rank = static_cast<std::size_t>(first->rank);
            first->rank >= 0 && !first->message.empty() && !job.ranks[rank].abort)
            outcome_.message += given_.fatal_limits.explain(ranks_[rank].id(), job.ranks[rank].ending.value());
        if (options_.keeps_going && first->rank >= 0) announce_failure(job, first->rank);

        // A rank that has stalled the job will never end by itself.
        if (options_.keeps_going && job.blamed != base::stalled_job) return;
        const bool may_be_saving = outcome_.request_to_end || options_.keeps_going;
        deadline_ = Clock::now() + (may_be_saving ? time_to_save : time_to_explain);
    }

    // Detects a stall in the start-up. The ranks cannot watch each other before all have started.
    void check_for_late_ranks(const JobState::Job& job) {
        const std::vector<int> late = late_ranks_of(job);
        if (late.empty() || options_.debugger || std::ranges::any_of(job.ranks, &JobState::Rank::is_held)) {
            first_start_ = never;
            has_warned_ = false;
            return;
        }
        first_start_ = std::min(first_start_, Clock::now());
        const auto is_past = [this](std::chrono::nanoseconds limit) {
            const bool is_due = limit.count() > 0 && Clock::now() >= first_start_ + limit;
            if (limit.count() > 0 && !is_due) next_check_ = std::min(next_check_, first_start_ + limit);
            return is_due;
        };
        const auto report = [&](std::chrono::nanoseconds limit) {
            return fmt::format("stalled for {} in the start-up. Not arrived: {}.", params::format_duration(limit),
                               utils::name_ranks(late));
        };
        if (is_past(given_.stall_warning) && !std::exchange(has_warned_, true))
            given_.log(report(given_.stall_warning));
        if (!is_past(given_.stall_timeout)) return;
        outcome_.status = failure;
        outcome_.message = "stall_timeout: " + report(given_.stall_timeout);
        deadline_ = Clock::now();
    }

    void time_out() {
        job_deadline_ = never;
        outcome_.has_timed_out = true;
        if (!has_terminated_ || deadline_ == never) deadline_ = Clock::now();
        if (has_outcome()) return;
        std::map<int, pid_t> processes;
        std::vector<int> running;
        for (int rank = 0; RankProcess & process : ranks_) {
            processes[rank] = process.id();
            if (!process.ending()) running.push_back(rank);
            ++rank;
        }
        outcome_.status = out_of_time;
        outcome_.message = fmt::format(
            "the job has reached its --timeout of {}.{}", params::format_duration(*options_.timeout),
            base::describe_ranks(running, read_rank_statuses(processes), [](int) { return utils::host_name(); }));
    }

    // Sends SIGTERM on the first call, and SIGKILL on the next. A rank under a debugger is spared, unless the job has
    // timed out.
    void escalate() {
        const bool is_last_step = std::exchange(has_terminated_, true);
        for (int rank = 0; const RankProcess& process : ranks_) {
            if (is_debugging() && !outcome_.has_timed_out && options_.debugger->rank == rank++) continue;
            process.signal(is_last_step ? SIGKILL : SIGTERM);
            process.signal(SIGCONT);
        }
        deadline_ = is_last_step ? never : Clock::now() + time_to_terminate;
    }

    void wait_for_event() const {
        std::array<pollfd, 2> watched = {{{signals_.descriptor(), POLLIN, 0}, {state_.wakeup(), POLLIN, 0}}};
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(
            std::min({deadline_, job_deadline_, next_check_, Clock::now() + 1h}) - Clock::now());
        ::poll(watched.data(), watched.size(), static_cast<int>(std::max(0ms, left).count()));
    }

    const Supervision& given_;
    std::deque<RankProcess>& ranks_;
    JobState& state_;
    const SignalInbox& signals_;
    const RunOptions& options_;
    Outcome outcome_;
    Clock::time_point deadline_ = never;  // for the next step towards killing the ranks
    Clock::time_point job_deadline_ = never;
    Clock::time_point next_check_ = never;
    Clock::time_point blame_deadline_ = never;  // for the blamed rank to end by itself
    Clock::time_point first_start_ = never;     // since when ranks have waited for others to start
    bool was_ended_ = false;
    bool has_warned_ = false;
    bool has_terminated_ = false;
};

}  // namespace

Outcome supervise(const Supervision& supervision) { return Supervisor(supervision).run(); }

}  // namespace tenon::tools
