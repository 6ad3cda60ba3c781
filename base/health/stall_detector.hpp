#pragma once

#include "base/coll/team_dispatcher.hpp"
#include "base/health/failure_detector.hpp"
#include "base/health/stall_report.hpp"
#include "base/mailbox/mailbox_table.hpp"

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon::base {

/// Publishes what this rank's long waits are for, and reports a wait that exceeds stall_warning or stall_timeout.
///
/// A stall usually holds up many ranks, but its warning should be printed once for the job. So on each node, only one
/// rank at a time collects statuses. It asks every other node for a snapshot, through the FailureDetector. It gives up
/// its warning if another report already explains the stall, or if a node with a lower number is collecting too.
class StallDetector final : public StallObserver {
public:
    /// `transports` has the identities of those in use.
    StallDetector(Bootstrap& bootstrap, Engine& engine, TeamDispatcher& team_dispatcher, MailboxTable& mailbox_table,
                  TwoSided& two_sided, const FailureDetector& failure_detector, const params::Registry& parameters,
                  std::string transports);
    StallDetector(const StallDetector&) = delete;
    StallDetector& operator=(const StallDetector&) = delete;
    ~StallDetector() = default;

    void check(const Wait& what, LongWait& long_wait) override;
    void end(const LongWait& long_wait) noexcept override;
    void check_in_passing() override;
    std::string host_of(int rank) override;

    /// Returns the report for a wait that has reached a limit of the caller's. It is a wait for a collective of `team`,
    /// or else for a send or a receive.
    [[nodiscard]] std::string describe_overdue(std::optional<std::uint64_t> team, std::chrono::nanoseconds limit);

private:
    using Clock = std::chrono::steady_clock;

    void publish(std::span<const UnfinishedCall> calls, const MailboxTable::Tally& tally);
    [[nodiscard]] std::string describe_tasks();
    void warn(const Stall& stall, LongWait& long_wait);

    /// Returns the statuses of the ranks on all nodes that answer. If `long_wait` is not null, returns nothing when the
    /// warning should be left to another node.
    [[nodiscard]] std::optional<std::vector<RankStatus>> collect_statuses(const LongWait* long_wait) const;
    [[nodiscard]] bool covers(std::chrono::nanoseconds since_report, std::uint64_t subject,
                              const LongWait& long_wait) const;
    [[nodiscard]] std::string report(const Stall& stall, std::span<const RankStatus> statuses);

    Bootstrap& bootstrap_;
    Engine& engine_;
    NodeControlBlock& control_block_;
    TeamDispatcher& team_dispatcher_;
    MailboxTable& mailbox_table_;
    TwoSided& two_sided_;
    const FailureDetector& failure_detector_;
    std::string transports_;
    std::optional<std::chrono::nanoseconds> warning_;
    std::optional<std::chrono::nanoseconds> timeout_;
    Clock::time_point last_background_check_;  // only the Ticker's thread uses it

    // Guards the members below, and lets one thread at a time write this rank's WaitInfo to the NodeControlBlock.
    // Bootstrap::host_of is called under it, and the locks of the TeamDispatcher, the WaitTable and the FiberPool are
    // taken.
    std::mutex mutex_;
    WaitInfo wait_info_{};
    std::size_t next_arrival_ = 0;
    std::string tasks_;  // the last result of `describe_tasks`
    Clock::time_point next_description_;
    std::map<int, std::string> hosts_;  // a cache, by rank
};

}  // namespace tenon::base
