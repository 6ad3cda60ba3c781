#pragma once

#include "base/coll/async_barrier.hpp"
#include "base/coll/biased_lock.hpp"
#include "base/coll/collective.hpp"
#include "base/coll/progress_client.hpp"
#include "base/coll/transfers.hpp"

#include <tenon/detail/spin.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace tenon::base {

class TeamDispatcher;

/// The collective calls of one team on this rank. They run one at a time, in the order in which they were made. A
/// blocking call that finds the queue empty starts at once on the caller's thread. A call that does not complete there
/// is queued, and any thread that polls advances it.
///
/// When a call fails on any rank, the team recovers in these steps:
///
///     1. The MismatchDetector brings an abort to every rank.
///     2. Each rank quiesces: it stops that call, starts no later one, and waits for its own gets to end.
///     3. The ranks pass an AsyncBarrier. After it, no rank touches another's buffers.
///     4. The failed call and all later ones end with the error.
///     5. The program's next call on the team runs `start_over` first.
class CollQueue final : public ProgressClient {
public:
    CollQueue(TeamDispatcher& team_dispatcher, const Transfers::Deps& deps, TeamChannel& channel,
              AsyncBarrier& async_barrier);
    CollQueue(const CollQueue&) = delete;
    CollQueue& operator=(const CollQueue&) = delete;
    ~CollQueue() = default;

    [[nodiscard]] TeamChannel& channel() override { return channel_; }

    /// These two are for the call that is running, which holds the team's lock.
    [[nodiscard]] Transfers& transfers() { return transfers_; }
    void note_progress() noexcept { ++progress_; }

    /// Call this if the team's ranks share memory, so that plain stores advance its calls. A call then spins or yields
    /// for a moment before it enters the engine's wait.
    void expect_stores() { busy_wait_ = engine_.may_spin() ? BusyWait::spinning : BusyWait::yielding; }

    /// Runs a blocking call to completion, or throws its error. `Work` is the call's final class, so that the calls of
    /// its virtual functions are direct.
    template <class Work>
    void run(Work& work, Activity activity, bool may_busy_wait = true) {
        lock_.lock();
        if (!allows_fast_path_) [[unlikely]]
            return wait_for(work, activity);
        work.number_ = ++calls_made_;
        if (!drive(work, may_busy_wait)) return wait_for(work, activity);
        const bool is_due = calls_made_ % calls_between_polls == 0;
        lock_.unlock();
        if (is_due) [[unlikely]]
            engine_.poll_messages();
    }

    /// As `run`, but it returns false if the call has not ended after about that long. `detach` must then follow.
    bool run_for(Collective& work, Activity activity, std::chrono::nanoseconds patience);

    /// Makes that call an asynchronous one, and takes over the producer's reference to `future`.
    void detach(std::unique_ptr<Collective> work, detail::FutureState& future);

    /// Starts an asynchronous call, and returns at once. Takes over the producer's reference to `future`, unless it
    /// throws.
    void start(std::unique_ptr<Collective> work, detail::FutureState& future);

    /// Says that this rank makes no more calls. `when_all` runs, under the team's lock, once all ranks have closed the
    /// team and finished their calls.
    void close(std::function<void()> when_all);

    /// Whether a call has failed, so that `start_over` must come before the next call.
    [[nodiscard]] bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }

    /// Whether all calls so far have ended, and this rank knows of no failure from which the team has not recovered.
    [[nodiscard]] bool is_ready();

    struct Failure {
        std::uint64_t calls_made;
        std::exception_ptr error;
    };

    /// Begins the next generation of calls, and returns how the last one ended. Throws after a fatal error.
    Failure start_over();

    [[nodiscard]] bool is_busy() const override {
        return is_busy_.load(std::memory_order_relaxed) || channel_.has_packets();
    }
    [[nodiscard]] bool has_futures() const override { return futures_.load(std::memory_order_relaxed) != 0; }
    bool advance(bool may_run_program_code) override;
    void review() override;
    std::optional<UnfinishedCall> unfinished() override;
    [[nodiscard]] std::uint64_t digest() const noexcept override { return mismatch_detector_.digest(); }
    void fail(const std::exception_ptr& error) noexcept override;

private:
    /// A rank polls at least once in this many calls, even if it never has to wait, since it must forward other ranks'
    /// messages.
    static constexpr std::uint64_t calls_between_polls = 64;

    enum class BusyWait : std::uint8_t { none, spinning, yielding };

    /// Collects the asynchronous calls that end under the lock, and releases their futures in its destructor. It is
    /// declared before the lock is taken, because releasing a future may destroy objects of the program.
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

    /// Starts or tests a call, under the lock. Returns true if the call is complete. If the call throws, it is stopped,
    /// and the MismatchDetector tells the other ranks.
    template <class Work>
    bool drive(Work& work, bool may_busy_wait) noexcept {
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
                const std::uint64_t progress_before = progress_;
                is_complete = work.test();
                may_busy_wait &= progress_ != progress_before;
            }
            if (may_busy_wait && transfers_.is_idle()) {
                if (busy_wait_ == BusyWait::spinning) is_complete = is_complete || spin(work, 512);
                if (busy_wait_ == BusyWait::yielding) is_complete = yield_wait(work, is_complete);
            }
            if (!is_complete || transfers_.end_call()) [[likely]]
                return is_complete;
            work.phase_ = Collective::Phase::sending;
            return false;
        } catch (...) {
            report_error(work);
            return false;
        }
    }

    /// Tests the call until it is complete (true), or `polls` tests in a row have made no progress (false).
    template <class Work>
    bool spin(Work& work, unsigned polls) {
        std::uint64_t seen = progress_;
        for (unsigned left = polls; left > 0; --left) {
            if (work.test()) return true;
            if (std::exchange(seen, progress_) != progress_) left = polls;
            detail::speculation_barrier();
        }
        return false;
    }

    bool yield_wait(Collective& work, bool is_complete);

    /// The slow path of `run`. The caller holds the lock, and this function releases it.
    void wait_for(Collective& work, Activity activity);

    /// Makes sure that the queue's asynchronous calls advance while the program computes.
    void advance_in_background();

    [[nodiscard]] std::int64_t trace_time() const noexcept;
    void trace(const Collective& work, std::int64_t begin, Trace::Category category) const noexcept;

    // The caller of these holds the lock.
    [[nodiscard]] std::uint64_t in_all_generations(std::uint64_t number) const {
        return (mismatch_detector_.call_id().generation << 48) + number;
    }
    bool spin_on_network(Collective& work);
    void admit(Collective& work);
    void enqueue(Collective& work);
    void report_error(Collective& work) noexcept;
    static void stop(Collective& work) noexcept;
    bool advance_locked(bool may_run_program_code, bool may_spin, Ended& ended);
    void read_packets();
    bool quiesce(Ended& ended);
    void advance_closing();
    void end_first(Ended& ended, bool reports_error = false) noexcept;
    void end_all(const std::exception_ptr& error, Ended& ended) noexcept;
    void fail_job(Ended& ended) noexcept;
    void fail_locked(const std::exception_ptr& error, Ended& ended) noexcept;
    void update_state() noexcept;

    // The team's lock. It guards the members below, the queued calls, the team's components and TeamState::CollState.
    // The atomic members are written under it, and may be read without it.
    //
    // The Pacer's lock is taken before the lock of the pacer's duplicate team. Under this lock a thread may take those
    // of the AsyncBarrier, the TeamDispatcher and the TeamChannel, and those of the layers below: endpoints, RMA, heap
    // and tasks. It only ever tries the ReceiveLoop's. The program's reduction function runs under it.
    BiasedLock lock_;
    bool allows_fast_path_ = true;  // no queued call, abort or fatal error, and no tracing, which only `wait_for` does
    BusyWait busy_wait_ = BusyWait::none;
    std::uint64_t calls_made_ = 0;  // in this generation
    std::uint64_t progress_ = 0;    // rises whenever anything advances
    Engine& engine_;
    TeamDispatcher& team_dispatcher_;
    TeamChannel& channel_;
    AsyncBarrier& async_barrier_;
    std::deque<Collective*> queue_;  // owns the asynchronous calls; a blocking call belongs to its caller
    std::atomic<bool> is_busy_ = false;
    std::atomic<int> futures_ = 0;  // the asynchronous calls in `queue_`

    bool has_quiesced_ = false;
    bool all_have_quiesced_ = false;
    std::atomic<bool> has_failed_ = false;
    std::exception_ptr fatal_error_;  // once it is set, every call throws it
    bool is_closed_ = false;
    std::function<void()> when_all_closed_;
    std::uint64_t closings_entered_ = 0;
    std::uint64_t closings_completed_ = 0;

    MismatchDetector mismatch_detector_;
    Transfers transfers_;
};

/// Throws UsageError: `call` was made while another thread or task is blocked in `other` on the same team.
[[noreturn]] void throw_out_of_turn(const char* call, const char* other);

}  // namespace tenon::base
