#include "tools/run/supervisor.hpp"

#include "tools/exit_status.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <cstring>

namespace tenon::tools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Ranks often fail together, and the first to exit may not be the one that says why.
constexpr auto time_to_explain = 100ms;
constexpr auto time_to_terminate = 1s;

// After a request to end, ranks may be saving their work, and some take longer than others.
constexpr auto time_to_save = 30s;

class Supervisor {
public:
    Supervisor(std::deque<RankProcess>& ranks, PmixServer& server, const SignalInbox& signals)
        : ranks_(ranks), server_(server), signals_(signals) {}

    Outcome run() {
        for (;;) {
            while (const std::optional<SignalInbox::Signal> signal = signals_.take()) pass_on(*signal);
            const bool all_have_ended = look_at_ranks();
            if (all_have_ended) break;
            escalate();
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
        } else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
            signal_all(number == SIGINT && was_asked_to_end_by(SIGINT) ? SIGKILL : number);
            signal_all(SIGCONT);
            outcome_.request_to_end = signal;
        } else if (number != SIGCHLD) {
            signal_all(number);
        }
    }

    [[nodiscard]] bool was_asked_to_end_by(int number) const {
        return outcome_.request_to_end && outcome_.request_to_end->number == number;
    }

    // A rank's records are complete before it exits, so they are read after its ending.
    bool look_at_ranks() {
        std::vector<std::optional<RankProcess::Ending>> endings(ranks_.size());
        std::ranges::transform(ranks_, endings.begin(), &RankProcess::ending);
        const std::vector<PmixServer::Record> records = server_.take_records();
        const int most_starts = std::ranges::max(records, {}, &PmixServer::Record::started).started;

        for (std::size_t rank = 0; rank < ranks_.size() && outcome_.status == success; ++rank) {
            const Outcome own = judge(endings[rank], records[rank], most_starts);
            if (own.status == success) continue;
            outcome_.status = own.status;
            if (!own.message.empty()) outcome_.message = fmt::format("rank {} {}", rank, own.message);
            deadline_ = Clock::now() + (outcome_.request_to_end ? time_to_save : time_to_explain);
        }
        return std::ranges::all_of(endings, [](const auto& ending) { return ending.has_value(); });
    }

    [[nodiscard]] Outcome judge(const std::optional<RankProcess::Ending>& ending, const PmixServer::Record& record,
                                int most_starts) const {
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

    void escalate() {
        if (!deadline_ || Clock::now() < *deadline_) return;
        if (std::exchange(has_terminated_, true)) {
            signal_all(SIGKILL);
            deadline_.reset();
        } else {
            signal_all(SIGTERM);
            deadline_ = Clock::now() + time_to_terminate;
        }
    }

    void wait_for_news() const {
        std::array<pollfd, 2> watched = {{{signals_.descriptor(), POLLIN, 0}, {server_.news(), POLLIN, 0}}};
        const auto left =
            deadline_ ? std::max(0ms, std::chrono::ceil<std::chrono::milliseconds>(*deadline_ - Clock::now())) : -1ms;
        ::poll(watched.data(), watched.size(), static_cast<int>(left.count()));
    }

    std::deque<RankProcess>& ranks_;
    PmixServer& server_;
    const SignalInbox& signals_;
    Outcome outcome_;
    std::optional<Clock::time_point> deadline_;
    bool has_terminated_ = false;
};

}  // namespace

Outcome supervise(std::deque<RankProcess>& ranks, PmixServer& server, const SignalInbox& signals) {
    return Supervisor(ranks, server, signals).run();
}

}  // namespace tenon::tools
