#pragma once

#include "base/coll/progress_client.hpp"
#include "base/team/pacer_coordinator.hpp"
#include "base/team/pacer_executor.hpp"
#include "base/team/pacer_pending.hpp"

#include <tenon/collectives.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <vector>

namespace tenon::base {

/// Runs a team's named collectives on this rank. Ranks may submit those in any order. The pacer announces each
/// submission to the Coordinator on rank 0, and runs the chunks that the Coordinator sends back, which are in the same
/// order on all ranks. Both travel along a tree, so the pacer also passes on the messages of other ranks.
/// pacer_messages.hpp shows the protocol.
///
/// Until the first submission, the pacer has no duplicate team and announces nothing.
class Pacer final : public ProgressClient {
public:
    struct Deps {
        const framework::Configuration& configuration;
        SelectionLog& selection_log;
        AmDispatcher& am_dispatcher;
        TeamDispatcher& team_dispatcher;
        TaskPool& tasks;
    };

    Pacer(TeamState& team, const Deps& deps, std::uint64_t id, std::size_t largest_message);
    Pacer(const Pacer&) = delete;
    Pacer& operator=(const Pacer&) = delete;
    ~Pacer() = default;

    /// Any thread may submit. It never waits.
    void submit(const detail::Request& request, const Named& named, detail::StateReference future);

    /// Called when this rank enters a barrier or a blocking collective of the team; see BarrierEpoch.
    void begin_epoch(const CallId& call_id) noexcept {
        epoch_.store((call_id.generation << 48) + call_id.number, std::memory_order_relaxed);
    }

    /// Says that this rank submits nothing more. `then` runs once its pending tensors have ended.
    void close(std::function<void()> then);

    /// The selection of a pacer component, with the one that the coordinator will try first marked as chosen.
    [[nodiscard]] framework::Selection selection() const;

    [[nodiscard]] TeamChannel& channel() override { return channel_; }
    [[nodiscard]] bool is_busy() const override { return has_futures() || has_input(); }
    [[nodiscard]] bool has_futures() const override { return !pending_.is_empty() || ending_ != 0; }
    [[nodiscard]] bool may_resume_program() override { return pending_.has_waiting_coroutine() || ending_ != 0; }
    bool advance(bool may_run_program_code) override;
    void review() override;
    std::optional<UnfinishedCall> unfinished() override;
    void begin_shutdown() override;
    void fail(const std::exception_ptr& error) noexcept override;

private:
    using Clock = std::chrono::steady_clock;

    /// Collects the tensors that end under the lock, and completes their futures in its destructor. It is declared
    /// before the lock is taken, because completing a future may run the program's code.
    class DeferredCompletions {
    public:
        explicit DeferredCompletions(Pacer& pacer) : pacer_(pacer) {}
        DeferredCompletions(const DeferredCompletions&) = delete;
        DeferredCompletions& operator=(const DeferredCompletions&) = delete;
        ~DeferredCompletions();

        void end(Tensor& tensor);

        std::function<void()> closing;

    private:
        Pacer& pacer_;
        std::vector<std::unique_ptr<Tensor>> ended_;
    };

    [[nodiscard]] bool has_input() const { return channel_.has_packets() || pending_.has_arrivals() || has_new_state_; }
    bool advance(bool may_move, bool may_run_program_code);

    // The caller of these holds the lock.
    bool negotiate(DeferredCompletions& completions);
    void announce(Pending::Arrival arrival);
    void on_packet(int source, const ControlMessage& message, DeferredCompletions& completions);
    void pass_up(const ControlMessage& message);
    Coordinator& coordinator();
    void on_response(ControlMessage message, DeferredCompletions& completions);
    bool move_chunk(bool may_run_program_code, DeferredCompletions& completions);
    void fail_locked(const std::exception_ptr& error, DeferredCompletions& completions) noexcept;
    [[nodiscard]] std::vector<Tensor*> oldest_unordered();

    TeamState& team_;
    Deps deps_;
    TeamChannel channel_;
    std::atomic<BarrierEpoch> epoch_ = 0;
    Pending pending_;
    std::atomic<int> ending_ = 0;  // tensors that have left `pending_`, and whose futures are not ready yet
    std::atomic<bool> is_leaving_ = false;
    std::atomic<bool> has_new_state_ = false;  // makes the next poll run `negotiate`, even without a packet

    // Guards the members below, and the tensors in `pending_`. It is never taken under a team's lock. Under it, a
    // thread may take the duplicate team's lock and all that follow that one, and the locks of Pending, the
    // SelectionLog and the Aggregator. The program's reduction function may run under it.
    utils::SpinLock lock_;
    const PacerTree tree_;
    ControlChannel control_;
    Combiner combiner_;
    std::set<TensorKey> surveyed_;              // the coordinator waits to hear that this rank has submitted these
    std::optional<ChunkExecutor> executor_;     // made at the first submission
    std::unique_ptr<Coordinator> coordinator_;  // only on rank 0
    Chunk next_chunk_;                          // the pieces of a chunk whose last piece has not arrived
    std::list<Chunk> chunks_;
    std::optional<utils::PolledCoroutine> moving_;  // runs the first of `chunks_`
    bool must_report_leaving_ = false;
    bool has_failed_ = false;
    std::function<void()> when_closed_;
    Clock::time_point next_inquiry_;
    std::size_t open_inquiries_ = 0;
};

}  // namespace tenon::base
