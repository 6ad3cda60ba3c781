#pragma once

#include "base/coll/progress_client.hpp"
#include "base/team/pacer_coordinator.hpp"
#include "base/team/pacer_executor.hpp"
#include "base/team/pacer_pending.hpp"

#include <tenon/collectives.hpp>

#include <functional>
#include <list>

namespace tenon::base {

/// A team's named calls on this rank. It tells the coordinator of each, and runs the chunks that the coordinator
/// orders. Until the first call it has no channel, and sends nothing.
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

    /// From any thread. It never waits.
    void submit(const detail::Request& request, const Named& named, detail::StateReference future);

    /// This rank enters a barrier or a blocking collective of the team.
    void begin_epoch(const CallId& call_id) noexcept {
        epoch_.store((call_id.generation << 48) + call_id.number, std::memory_order_relaxed);
    }

    /// No call follows. `then` runs once this rank's have ended.
    void close(std::function<void()> then);

    /// With the choice that the coordinator will try first.
    [[nodiscard]] framework::Selection selection() const;

    [[nodiscard]] TeamChannel& post() override { return post_; }
    [[nodiscard]] bool is_busy() const override { return has_futures() || has_news(); }
    [[nodiscard]] bool has_futures() const override { return !pending_.is_empty() || ending_ != 0; }
    [[nodiscard]] bool may_resume_program() override { return pending_.has_waiting_coroutine() || ending_ != 0; }
    bool advance(bool may_run_program_code) override;
    void review() override;
    std::optional<UnfinishedCall> unfinished() override;
    void begin_shutdown() override;
    void fail(const std::exception_ptr& error) noexcept override;

private:
    using Clock = std::chrono::steady_clock;

    /// What runs the program's code, and so waits until the lock is free.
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

    [[nodiscard]] bool has_news() const { return post_.has_packets() || pending_.has_arrivals() || has_new_state_; }
    bool advance(bool may_move, bool may_run_program_code);

    // Under the lock:
    bool negotiate(DeferredCompletions& completions);
    void announce(Pending::Arrival arrival);
    Coordinator& coordinator();
    void on_response(ControlMessage message, DeferredCompletions& completions);
    bool move_chunk(bool may_run_program_code, DeferredCompletions& completions);
    void break_down(const std::exception_ptr& error, DeferredCompletions& completions) noexcept;
    [[nodiscard]] std::vector<Tensor*> oldest_unordered();

    TeamState& team_;
    Deps deps_;
    TeamChannel post_;
    std::atomic<BarrierEpoch> epoch_ = 0;
    Pending pending_;
    std::atomic<int> ending_ = 0;  // no longer pending, and not yet ready
    std::atomic<bool> is_parting_ = false;
    std::atomic<bool> has_new_state_ = false;

    utils::SpinLock lock_;
    ControlBatcher batcher_;
    std::optional<ChunkExecutor> executor_;
    std::unique_ptr<Coordinator> coordinator_;
    Chunk next_chunk_;  // whose last piece has not come
    std::list<Chunk> chunks_;
    std::optional<utils::PolledCoroutine> moving_;  // the first of them
    bool owes_word_of_parting_ = false;
    bool has_failed_ = false;
    std::function<void()> when_closed_;
    Clock::time_point next_inquiry_;
    std::size_t pending_calls_ = 0;
};

}  // namespace tenon::base
