#pragma once

#include "base/collectives/switchboard.hpp"
#include "base/messages/post_office.hpp"
#include "base/oversight/lookout.hpp"
#include "base/oversight/stall_report.hpp"

#include <map>
#include <mutex>
#include <optional>

namespace tenon::base {

/// Posts what this rank's long waits are for, and reports those that stall, once for the job.
///
/// On a node, one rank at a time inquires. It asks every other node for its census, and gives way to a report that has
/// covered its stall, or to a lower node that is inquiring too.
class StallWatch final : public Overseer {
public:
    StallWatch(Bootstrap& bootstrap, Engine& engine, Switchboard& switchboard, PostOffice& post_office,
               const Lookout& lookout, const params::Registry& parameters);
    StallWatch(const StallWatch&) = delete;
    StallWatch& operator=(const StallWatch&) = delete;
    ~StallWatch() = default;

    void look(const Wait& what, Vigil& vigil) override;
    void end(const Vigil& vigil) noexcept override;
    void look_in_passing() override;
    std::string host_of(int rank) override;

private:
    using Clock = std::chrono::steady_clock;

    void post(std::span<const UnfinishedCall> calls, const PostOffice::Tally& tally);
    void warn(const Stall& stall, Vigil& vigil);

    /// Nothing if it has given way, which it does only for a `vigil`.
    [[nodiscard]] std::optional<std::vector<Sighting>> take_census(const Vigil* vigil) const;
    [[nodiscard]] bool covers(std::chrono::nanoseconds since_report, std::uint64_t subject, const Vigil& vigil) const;
    [[nodiscard]] std::string report(const Stall& stall, std::span<const Sighting> census);

    Bootstrap& bootstrap_;
    Board& board_;
    Switchboard& switchboard_;
    PostOffice& post_office_;
    const Lookout& lookout_;
    std::optional<std::chrono::nanoseconds> warning_;
    std::optional<std::chrono::nanoseconds> timeout_;
    Clock::time_point last_passing_look_;  // the ticker's

    std::mutex mutex_;
    Notice notice_{};
    std::size_t next_arrival_ = 0;
    std::map<int, std::string> hosts_;
};

}  // namespace tenon::base
