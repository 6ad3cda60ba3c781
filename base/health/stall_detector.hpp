#pragma once

#include "base/coll/team_dispatcher.hpp"
#include "base/health/failure_detector.hpp"
#include "base/health/stall_report.hpp"
#include "base/mailbox/mailbox_table.hpp"

#include <map>
#include <mutex>
#include <optional>

namespace tenon::base {

/// Posts what this rank's long waits are for, and reports those that stall, once for the job.
///
/// On a node, one rank at a time inquires. It asks every other node for its census, and gives way to a report that has
/// covered its stall, or to a lower node that is inquiring too.
class StallDetector final : public StallObserver {
public:
    StallDetector(Bootstrap& bootstrap, Engine& engine, TeamDispatcher& team_dispatcher, MailboxTable& mailbox_table,
                  const FailureDetector& failure_detector, const params::Registry& parameters);
    StallDetector(const StallDetector&) = delete;
    StallDetector& operator=(const StallDetector&) = delete;
    ~StallDetector() = default;

    void check(const Wait& what, LongWait& long_wait) override;
    void end(const LongWait& long_wait) noexcept override;
    void check_in_passing() override;
    std::string host_of(int rank) override;

private:
    using Clock = std::chrono::steady_clock;

    void post(std::span<const UnfinishedCall> calls, const MailboxTable::Tally& tally);
    void warn(const Stall& stall, LongWait& long_wait);

    /// Nothing if it has given way, which it does only for a `long_wait`.
    [[nodiscard]] std::optional<std::vector<RankStatus>> take_census(const LongWait* long_wait) const;
    [[nodiscard]] bool covers(std::chrono::nanoseconds since_report, std::uint64_t subject,
                              const LongWait& long_wait) const;
    [[nodiscard]] std::string report(const Stall& stall, std::span<const RankStatus> census);

    Bootstrap& bootstrap_;
    NodeControlBlock& control_block_;
    TeamDispatcher& team_dispatcher_;
    MailboxTable& mailbox_table_;
    const FailureDetector& failure_detector_;
    std::optional<std::chrono::nanoseconds> warning_;
    std::optional<std::chrono::nanoseconds> timeout_;
    Clock::time_point last_passing_look_;  // the ticker's

    std::mutex mutex_;
    WaitInfo notice_{};
    std::size_t next_arrival_ = 0;
    std::map<int, std::string> hosts_;
};

}  // namespace tenon::base
