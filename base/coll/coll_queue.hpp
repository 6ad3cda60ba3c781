#pragma once

#include "base/coll/async_barrier.hpp"
#include "base/coll/biased_lock.hpp"
#include "base/coll/collective.hpp"
#include "base/coll/progress_client.hpp"
#include "base/coll/transfers.hpp"

#include <tenon/detail/looking.hpp>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

class TeamDispatcher;

/// A team's calls on this rank. They run one at a time, in the order in which they were made. A blocking call that has
/// none before it runs at once on its own thread; whatever is left unfinished, any thread that polls advances.
///
/// When the referee says that a call has failed, it and all later ones are stopped. They end with the error only after
/// a roll call, when no rank touches another's buffers any more. The team must then start over.
class CollQueue final : public ProgressClient {
public:
    CollQueue(TeamDispatcher& team_dispatcher, const Transfers::Deps& deps, TeamChannel& post,
              AsyncBarrier& async_barrier);
    CollQueue(const CollQueue&) = delete;
    CollQueue& operator=(const CollQueue&) = delete;
    ~CollQueue() = default;

    [[nodiscard]] TeamChannel& post() override { return post_; }

    /// For the call that is running.
    [[nodiscard]] Transfers& transfers() { return transfers_; }
    void note_progress() noexcept { ++moves_; }

    /// Where stores to shared memory advance a call, it is tested for a moment before the wait proper begins.
    void expect_stores() { dwelling_ = engine_.may_spin() ? Dwelling::spinning : Dwelling::yielding; }

    /// Returns when it is complete. `Work` is its final class, so that the calls into it are direct.
    template <class Work>
    void run(Work& work, Activity activity, bool may_dwell = true) {
        lock_.lock();
        if (!is_clear_) [[unlikely]]
            return wait_for(work, activity);
        work.number_ = ++made_;
        if (!drive(work, may_dwell)) return wait_for(work, activity);
        const bool is_due = made_ % calls_between_polls == 0;
        lock_.unlock();
        if (is_due) [[unlikely]]
            engine_.poll_messages();
    }

    /// Returns at once. It takes over the producer's reference to `future` only if it does not throw.
    void start(std::unique_ptr<Collective> work, detail::FutureState& future);

    /// No call follows. `when_all` runs, under the team's lock, once all ranks have closed and finished.
    void close(std::function<void()> when_all);

    /// Whether calls have failed, so that `start_over` must come before the next.
    [[nodiscard]] bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }

    struct Failure {
        std::uint64_t calls_made;
        std::exception_ptr error;
    };
    Failure start_over();

    [[nodiscard]] bool is_busy() const override {
        return is_busy_.load(std::memory_order_relaxed) || post_.has_packets();
    }
    [[nodiscard]] bool has_futures() const override { return futures_.load(std::memory_order_relaxed) != 0; }
    bool advance(bool may_run_program_code) override;
    void review() override;
    std::optional<UnfinishedCall> unfinished() override;
    [[nodiscard]] std::uint64_t digest() const noexcept override { return mismatch_detector_.digest(); }
    void fail(const std::exception_ptr& error) noexcept override;

private:
    /// Even a rank that never waits must pass on what others tell it.
    static constexpr std::uint64_t calls_between_polls = 64;

    enum class Dwelling : std::uint8_t { not_at_all, spinning, yielding };

    /// Asynchronous calls that have ended. Their futures may hold the program's objects, so they go outside the lock.
    class Ended {
    public:
        Ended() = default;
        Ended(const Ended&) = delete;
        Ended& operator=(const Ended&) = delete;
        ~Ended() {
            for (const auto& call : calls) call->future_->release();
        }

        std::vector<std::unique_ptr<Collective>> calls;
    };

    /// Returns true if it is complete. If it fails, the referee hears of that.
    template <class Work>
    bool drive(Work& work, bool may_dwell) noexcept {
        try {
            bool is_complete = false;
            if (work.phase_ == Collective::Phase::queued) {
                work.phase_ = Collective::Phase::running;
                mismatch_detector_.begin(work.call_);
                is_complete = work.start(mismatch_detector_.call_id());
                mismatch_detector_.record();
                is_complete = is_complete || (work.future_ == nullptr && work.wait());
            } else if (work.phase_ == Collective::Phase::sending) {
                return transfers_.has_sent_all();
            } else {
                const std::uint64_t moves_before = moves_;
                is_complete = work.test();
                may_dwell &= moves_ != moves_before;
            }
            if (may_dwell && transfers_.is_idle()) {
                if (dwelling_ == Dwelling::spinning) is_complete = is_complete || spin(work, 512);
                if (dwelling_ == Dwelling::yielding) is_complete = take_turns(work, is_complete);
            }
            if (!is_complete || transfers_.end_call()) [[likely]]
                return is_complete;
            work.phase_ = Collective::Phase::sending;
            return false;
        } catch (...) {
            object(work);
            return false;
        }
    }

    /// Until that many looks in a row have moved nothing.
    template <class Work>
    bool spin(Work& work, unsigned looks) {
        std::uint64_t seen = moves_;
        for (unsigned left = looks; left > 0; --left) {
            if (work.test()) return true;
            if (std::exchange(seen, moves_) != moves_) left = looks;
            detail::finish_look();
        }
        return false;
    }

    bool take_turns(Collective& work, bool is_complete);

    /// Takes over the lock.
    void wait_for(Collective& work, Activity activity);

    [[nodiscard]] std::int64_t trace_time() const noexcept;
    void trace(const Collective& work, std::int64_t begin, Trace::Category category) const noexcept;

    // Under the lock:
    bool dwell_on_network(Collective& work);
    void admit(Collective& work);
    void enqueue(Collective& work);
    void object(Collective& work) noexcept;
    static void stop(Collective& work) noexcept;
    bool advance_locked(bool may_run_program_code, bool may_spin, Ended& ended);
    void read_mail();
    bool stand_aside(Ended& ended);
    void look_after_the_end();
    void end_first(Ended& ended, bool is_error_news = false) noexcept;
    void end_all(const std::exception_ptr& error, Ended& ended) noexcept;
    void give_up(Ended& ended) noexcept;
    void break_down(const std::exception_ptr& error, Ended& ended) noexcept;
    void update_state() noexcept;

    BiasedLock lock_;
    bool is_clear_ = true;  // of calls, verdicts and breakdowns; never under a trace, which only `wait_for` writes
    Dwelling dwelling_ = Dwelling::not_at_all;
    std::uint64_t made_ = 0;
    std::uint64_t moves_ = 0;
    Engine& engine_;
    TeamDispatcher& team_dispatcher_;
    TeamChannel& post_;
    AsyncBarrier& async_barrier_;
    std::deque<Collective*> queue_;  // it owns those that have futures
    std::atomic<bool> is_busy_ = false;
    std::atomic<int> futures_ = 0;

    bool has_stood_aside_ = false;
    bool all_stand_aside_ = false;
    std::atomic<bool> has_failed_ = false;
    std::exception_ptr breakdown_;
    bool is_closed_ = false;
    std::function<void()> when_all_closed_;
    std::uint64_t closings_answered_ = 0;
    std::uint64_t closings_heard_ = 0;

    MismatchDetector mismatch_detector_;
    Transfers transfers_;
};

[[noreturn]] void throw_out_of_turn(const char* call, const char* other);

}  // namespace tenon::base
