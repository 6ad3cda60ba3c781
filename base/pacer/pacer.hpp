#pragma once

#include "base/collectives/subscriber.hpp"
#include "base/pacer/coordinator.hpp"
#include "base/pacer/mover.hpp"
#include "base/pacer/pending.hpp"

#include <tenon/collectives.hpp>

#include <functional>
#include <list>

namespace tenon::base {

/// A team's named calls on this rank. It tells the coordinator of each, and runs the chunks that the coordinator
/// orders. Until the first call it has no channel, and sends nothing.
class Pacer final : public Subscriber {
public:
    Pacer(TeamState& team, std::uint64_t id);
    Pacer(const Pacer&) = delete;
    Pacer& operator=(const Pacer&) = delete;
    ~Pacer() = default;

    /// From any thread. It never waits.
    void submit(const detail::Request& request, const Named& named, detail::StateReference future);

    /// This rank enters a barrier or a blocking collective of the team.
    void begin_epoch(const Stamp& stamp) noexcept {
        epoch_.store((stamp.generation << 48) + stamp.number, std::memory_order_relaxed);
    }

    /// No call follows. `then` runs once this rank's have ended.
    void close(std::function<void()> then);

    /// With the choice that the coordinator will try first.
    [[nodiscard]] framework::Selection selection() const;

    [[nodiscard]] TeamPost& post() override { return post_; }
    [[nodiscard]] bool is_busy() const override { return has_futures() || has_news(); }
    [[nodiscard]] bool has_futures() const override { return !pending_.is_empty() || ending_ != 0; }
    [[nodiscard]] bool may_resume_program() override { return pending_.has_waiting_coroutine() || ending_ != 0; }
    bool advance(bool may_run_program_code) override;
    void review() override;
    std::optional<UnfinishedCall> unfinished() override;
    void part() override;
    void fail(const std::exception_ptr& error) noexcept override;

private:
    using Clock = std::chrono::steady_clock;

    /// What runs the program's code, and so waits until the lock is free.
    class Aftermath {
    public:
        explicit Aftermath(Pacer& pacer) : pacer_(pacer) {}
        Aftermath(const Aftermath&) = delete;
        Aftermath& operator=(const Aftermath&) = delete;
        ~Aftermath();

        void end(Tensor& tensor);

        std::function<void()> closing;

    private:
        Pacer& pacer_;
        std::vector<std::unique_ptr<Tensor>> ended_;
    };

    [[nodiscard]] bool has_news() const { return post_.has_mail() || pending_.has_arrivals() || has_new_state_; }
    bool advance(bool may_move, bool may_run_program_code);

    // Under the lock:
    bool confer(Aftermath& aftermath);
    void announce(Pending::Arrival arrival);
    Coordinator& coordinator();
    void obey(Note note, Aftermath& aftermath);
    bool move_chunk(bool may_run_program_code, Aftermath& aftermath);
    void break_down(const std::exception_ptr& error, Aftermath& aftermath) noexcept;
    [[nodiscard]] std::vector<Tensor*> oldest_unordered();

    TeamState& team_;
    TeamPost post_;
    std::atomic<BarrierEpoch> epoch_ = 0;
    Pending pending_;
    std::atomic<int> ending_ = 0;  // no longer pending, and not yet ready
    std::atomic<bool> is_parting_ = false;
    std::atomic<bool> has_new_state_ = false;

    utils::SpinLock lock_;
    NotePad pad_;
    std::optional<Mover> mover_;
    std::unique_ptr<Coordinator> coordinator_;
    Chunk next_chunk_;  // whose last piece has not come
    std::list<Chunk> chunks_;
    std::optional<utils::Routine> moving_;  // the first of them
    bool owes_word_of_parting_ = false;
    bool has_failed_ = false;
    std::function<void()> when_closed_;
    Clock::time_point next_inquiry_;
    std::size_t unanswered_ = 0;
};

}  // namespace tenon::base
