#include "tools/run/supervisor.hpp"

#include "base/oversight/stall_report.hpp"
#include "mca_params/values.hpp"
#include "tools/exit_status.hpp"
#include "tools/ps/onlooker.hpp"
#include "tools/run/pmix_events.hpp"
#include "utils/host_name.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace tenon::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Clock::time_point never = Clock::time_point::max();

// Ranks often fail together, and the first to exit may not be the one that says why.
constexpr auto time_to_explain = 100ms;
constexpr auto time_to_terminate = 1s;

// After a request to end, ranks may be saving their work, and some take longer than others.
constexpr auto time_to_save = 30s;

class Supervisor {
public:
    Supervisor(std::deque<RankProcess>& ranks, Ledger& ledger, const SignalInbox& signals, const RunOptions& options)
        : ranks_(ranks), ledger_(ledger), signals_(signals), options_(options) {
        if (options.timeout) end_of_time_ = Clock::now() + *options.timeout;
    }

    Outcome run() {
        for (;;) {
            while (const std::optional<SignalInbox::Signal> signal = signals_.take()) pass_on(*signal);
            const bool all_have_ended = look_at_ranks();
            if (all_have_ended) break;
            if (Clock::now() >= end_of_time_) time_out();
            if (Clock::now() >= deadline_) escalate();
            wait_for_news();
        }
        if (outcome_.status != success) signal_all(SIGKILL);  // what the ranks had started
        return outcome_;
    }

private:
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

    // A rank's records are complete before it exits, so they are read after its ending.
    bool look_at_ranks() {
        std::vector<std::optional<RankProcess::Ending>> endings(ranks_.size());
        std::ranges::transform(ranks_, endings.begin(), &RankProcess::ending);
        ledger_.change([&](Ledger::Job& job) {
            for (std::size_t rank = 0; rank < endings.size(); ++rank) job.ranks[rank].ending = endings[rank];
        });
        if (outcome_.status == success) {
            look_for_failure(ledger_.take());
        } else {
            std::ignore = ledger_.take();
        }
        return std::ranges::all_of(endings, [](const auto& ending) { return ending.has_value(); });
    }

    // Of ranks that are found at once, one that has only exited may have done so because of another.
    void look_for_failure(const Ledger::Job& job) {
        const int most_starts = std::ranges::max(job.ranks, {}, &Ledger::Rank::started).started;
        for (const bool only_sudden : {true, false}) {
            for (int rank = 0; rank < std::ssize(job.ranks); ++rank) {
                const Ledger::Rank& record = job.ranks[static_cast<std::size_t>(rank)];
                if (only_sudden && !record.abort && record.finished > 0 && record.finished == record.started) continue;
                const Outcome own = judge(record, most_starts);
                if (own.status == success) continue;
                outcome_.status = own.status;
                if (!own.message.empty()) outcome_.message = fmt::format("rank {} {}", rank, own.message);
                if (options_.keeps_going) return announce_failure(job, rank);
                deadline_ = Clock::now() + (outcome_.request_to_end ? time_to_save : time_to_explain);
                return;
            }
        }
    }

    [[nodiscard]] Outcome judge(const Ledger::Rank& record, int most_starts) const {
        const std::optional<RankProcess::Ending>& ending = record.ending;
        if (record.abort) {
            const int status = record.abort->status & 0xff;
            return {status == 0 ? failure : status, "aborted the job: " + record.abort->message};
        }
        if (!ending) return {};
        if (ending->by_signal) {
            const bool is_expected = was_asked_to_end_by(ending->number) || ending->number == SIGPIPE;
            return {128 + ending->number, is_expected ? ""
                                                      : fmt::format("was killed by signal {} ({})", ending->number,
                                                                    ::strsignal(ending->number))};
        }
        if (ending->number != 0) return {ending->number, fmt::format("exited with status {}", ending->number)};
        if (ranks_.size() > 1 && record.finished < record.started)
            return {failure, "exited without shutting Tenon down"};
        if (record.started < most_starts) return {failure, "exited without starting Tenon, which the others wait for"};
        return {};
    }

    void time_out() {
        end_of_time_ = never;
        outcome_.has_timed_out = true;
        if (!has_terminated_) deadline_ = Clock::now();
        if (outcome_.status != success) return;
        std::map<int, pid_t> processes;
        std::vector<int> running;
        for (int rank = 0; RankProcess & process : ranks_) {
            processes[rank] = process.id();
            if (!process.ending()) running.push_back(rank);
            ++rank;
        }
        outcome_.status = timed_out;
        outcome_.message =
            fmt::format("the job has reached its --timeout of {}.{}", params::format_duration(*options_.timeout),
                        base::describe_ranks(running, look_in_on(processes), [](int) { return utils::host_name(); }));
    }

    void escalate() {
        if (std::exchange(has_terminated_, true)) {
            signal_all(SIGKILL);
            deadline_ = never;
        } else {
            signal_all(SIGTERM);
            signal_all(SIGCONT);
            deadline_ = Clock::now() + time_to_terminate;
        }
    }

    void wait_for_news() const {
        std::array<pollfd, 2> watched = {{{signals_.descriptor(), POLLIN, 0}, {ledger_.news(), POLLIN, 0}}};
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(
            std::min({deadline_, end_of_time_, Clock::now() + 1h}) - Clock::now());
        ::poll(watched.data(), watched.size(), static_cast<int>(std::max(0ms, left).count()));
    }

    std::deque<RankProcess>& ranks_;
    Ledger& ledger_;
    const SignalInbox& signals_;
    const RunOptions& options_;
    Outcome outcome_;
    Clock::time_point deadline_ = never;  // for the next step towards killing the ranks
    Clock::time_point end_of_time_ = never;
    bool has_terminated_ = false;
};

}  // namespace

Outcome supervise(std::deque<RankProcess>& ranks, Ledger& ledger, const SignalInbox& signals,
                  const RunOptions& options) {
    return Supervisor(ranks, ledger, signals, options).run();
}

}  // namespace tenon::tools
