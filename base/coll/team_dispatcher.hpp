#pragma once

#include "base/coll/progress_client.hpp"

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <unordered_map>
#include <vector>

namespace tenon::base {

/// Routes incoming packets to the CollQueues and Pacers of all teams on this rank, and advances them when the engine
/// polls. Only the clients on its active list are polled, so idle teams cost nothing.
class TeamDispatcher final : public CollectiveProgress {
public:
    TeamDispatcher(AmDispatcher& am_dispatcher, Engine& engine, int rank, int ranks);
    TeamDispatcher(const TeamDispatcher&) = delete;
    TeamDispatcher& operator=(const TeamDispatcher&) = delete;
    ~TeamDispatcher() = default;

    /// Returns a new id for a team, a mailbox or a procedure. It is unique in the job, and never 0.
    std::uint64_t draw_id();

    /// Packets for a client that has not been added are dropped, so all ranks of a team must add it before any sends.
    void add(std::shared_ptr<ProgressClient> client);
    void remove(std::uint64_t id);

    /// Puts a client on the active list. Call it after giving that client work.
    void activate(std::uint64_t id);

    [[nodiscard]] bool has_futures();
    [[nodiscard]] bool may_resume_program();

    /// The call that holds up each active client. A client whose lock stays taken is left out.
    std::vector<UnfinishedCall> unfinished();

    /// A peer that waits long has asked about that team, on which this rank has made that many calls. The peer's stall
    /// report needs the number even if they have all ended here. `take_probed` gives the numbers by team, once.
    void note_probed(std::uint64_t team, std::uint64_t last_made);
    std::unordered_map<std::uint64_t, std::uint64_t> take_probed();

    struct Digests {
        /// Changes whenever this rank begins a call on any team.
        std::uint64_t own = 0;

        /// Once all ranks have finished their calls, their checksums add up to 0, unless the ranks of some team have
        /// made different calls and not all have been given the error. Teams that have been closed count too.
        std::uint64_t checksum = 0;
    };
    [[nodiscard]] Digests digests();

    /// Called when the program will make no more calls.
    void begin_shutdown();

    /// A rank is leaving when it will make no more calls, and those that it has made have ended.
    void set_leaving(bool is_leaving) { is_leaving_ = is_leaving; }
    [[nodiscard]] bool is_leaving() const { return is_leaving_; }

    bool advance(bool may_run_program_code) override;
    bool review() override;
    void fail(const std::exception_ptr& error) noexcept override;

private:
    struct Entry {
        std::shared_ptr<ProgressClient> client;
        bool is_active = false;
    };

    std::vector<std::shared_ptr<ProgressClient>> all();
    void add_to_active(Entry& entry);
    void publish_active_count();
    std::shared_ptr<ProgressClient> active_at(std::size_t index);
    bool deactivate_if_idle(const std::shared_ptr<ProgressClient>& client);

    int rank_;
    int ranks_;
    std::atomic<std::uint64_t> drawn_ = 0;
    std::atomic<bool> is_leaving_ = false;
    // Guards the members below. It may be taken under a team's lock, a Pacer's or the ReceiveLoop's. Under it, only
    // the locks of a TeamChannel and of a pacer's Pending are taken. Clients are advanced without it.
    utils::SpinLock lock_;
    std::unordered_map<std::uint64_t, Entry> entries_;  // by channel id
    std::vector<std::shared_ptr<ProgressClient>> active_;
    std::atomic<std::size_t> active_count_ = 0;  // lets a poll find the end of the list without the lock
    std::exception_ptr failure_;
    std::unordered_map<std::uint64_t, std::uint64_t> probed_;
    Digests of_removed_;  // the digests of clients that have been removed
};

}  // namespace tenon::base
