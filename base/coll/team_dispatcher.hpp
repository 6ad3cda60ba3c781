#pragma once

#include "base/coll/progress_client.hpp"

#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

namespace tenon::base {

/// The agendas and pacers of all teams of this rank. It hands each its packets, and keeps a list of those that need a
/// poll, so that idle teams cost nothing.
class TeamDispatcher final : public CollectiveProgress {
public:
    TeamDispatcher(AmDispatcher& am_dispatcher, Engine& engine, int rank, int ranks);
    TeamDispatcher(const TeamDispatcher&) = delete;
    TeamDispatcher& operator=(const TeamDispatcher&) = delete;
    ~TeamDispatcher() = default;

    /// For a team, a mailbox or a procedure. No other rank draws the same one, and none is 0.
    std::uint64_t draw_id();

    /// Packets for a team that is not here are dropped, so all its ranks add it before any sends.
    void add(std::shared_ptr<ProgressClient> client);
    void remove(std::uint64_t id);

    /// After giving that team something to do.
    void activate(std::uint64_t id);

    [[nodiscard]] bool has_futures();
    [[nodiscard]] bool may_resume_program();

    /// It leaves out a team whose lock stays taken.
    std::vector<UnfinishedCall> unfinished();

    struct Digests {
        /// Changes whenever this rank begins a call on any team.
        std::uint64_t own = 0;

        /// Once all ranks have finished their calls, theirs add up to 0, unless the ranks of some team have made
        /// different calls and not all have been told. Teams that have ended count too.
        std::uint64_t checksum = 0;
    };
    [[nodiscard]] Digests digests();

    /// The program makes no more calls.
    void begin_shutdown();

    /// And those that it has made have ended.
    void set_leaving(bool is_leaving) { is_leaving_ = is_leaving; }
    [[nodiscard]] bool is_leaving() const { return is_leaving_; }

    bool advance(bool may_run_program_code) override;
    bool review() override;
    void fail(const std::exception_ptr& error) noexcept override;

private:
    struct Entry {
        std::shared_ptr<ProgressClient> client;
        bool is_listed = false;
    };

    std::vector<std::shared_ptr<ProgressClient>> all();
    void list(Entry& entry);
    void note_list();
    std::shared_ptr<ProgressClient> listed_at(std::size_t index);
    bool unlist_if_idle(const std::shared_ptr<ProgressClient>& client);

    int rank_;
    int ranks_;
    std::atomic<std::uint64_t> drawn_ = 0;
    std::atomic<bool> is_leaving_ = false;
    utils::SpinLock lock_;  // taken after a team's and the post office's
    std::unordered_map<std::uint64_t, Entry> entries_;
    std::vector<std::shared_ptr<ProgressClient>> listed_;
    std::atomic<std::size_t> listed_count_ = 0;  // spares a poll the lock at the end of the list
    std::exception_ptr failure_;
    Digests of_removed_;
};

}  // namespace tenon::base
