// The interfaces through which the progress engine calls the layers above it. Each layer implements one of them and
// attaches itself to the Engine. A function here that makes progress returns false if there was nothing to do.
#pragma once

#include "base/node/activity.hpp"
#include "base/progress/ticker.hpp"

#include <tenon/detail/function_ref.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <string>

namespace tenon::base {

struct Envelope;
struct Packet;

/// Sends and receives packets. Implemented by ReceiveLoop.
class MessageProgress {
public:
    /// Receives packets and runs mailbox handlers. While nothing arrives, it polls the transports up to `attempts`
    /// times.
    virtual bool poll(unsigned attempts) = 0;

    /// Receives and sends packets, and runs no handler.
    virtual bool receive_packets() = 0;

    /// Sees a packet before its usual receiver does, and returns true if it has consumed the packet. It must not wait.
    using Interceptor = detail::FunctionRef<bool(const Packet&)>;

    /// As `receive_packets`, but for one packet at most.
    virtual void receive_one(Interceptor interceptor) = 0;

    /// Flushes the calling thread's aggregation buffers. The thread's next message is sent at once, without
    /// aggregation.
    virtual void end_streams() noexcept = 0;

    /// Flushes aggregation buffers and retries queued sends. Called on the ticker thread, so it runs no handler.
    virtual Ticker::Need tick() = 0;

    /// Halts the transports permanently. Afterwards none of them touches the program's memory.
    virtual void halt() noexcept = 0;

    /// Whether an asynchronous send or receive is unfinished.
    [[nodiscard]] virtual bool has_futures() const = 0;

    /// Ends all sends and receives, present and future, with that error.
    virtual void fail_requests(const std::exception_ptr& error) noexcept = 0;

protected:
    ~MessageProgress() = default;
};

/// Advances the collectives of all teams. Implemented by TeamDispatcher.
class CollectiveProgress {
public:
    [[nodiscard]] bool is_busy() const noexcept { return is_busy_.load(std::memory_order_relaxed); }

    virtual bool advance(bool may_run_program_code) = 0;

    /// Called now and then by long waits and by the ticker. Returns true if an asynchronous collective is unfinished.
    virtual bool review() = 0;

    /// Ends all calls, present and future, with that error.
    virtual void fail(const std::exception_ptr& error) noexcept = 0;

protected:
    ~CollectiveProgress() = default;

    void set_busy(bool is_busy) noexcept { is_busy_.store(is_busy, std::memory_order_relaxed); }

private:
    std::atomic<bool> is_busy_ = false;
};

/// Which tasks a wait may run while it is itself inside a task. The new task runs on the same stack, above the waiting
/// one. Unless it descends from the waiting task, it might wait for that task in turn, and both would deadlock.
enum class Helping : std::uint8_t {
    any,
    own_at_first,  ///< only descendants, until the wait is starved
    own,           ///< only descendants
};

/// Lets a waiting thread run tasks. Implemented by TaskPool.
class TaskProgress {
public:
    /// Runs one task. `is_starved` says that the wait has gone on for long, which relaxes the limits on what it may
    /// run.
    virtual bool help(Helping helping, bool is_starved) = 0;

    /// For a thread that may run no task: has another thread run the incoming RPCs, and waits for that. Returns false
    /// if that thread is blocked, as on a mutex that the caller holds.
    virtual bool serve_calls_elsewhere() = 0;

protected:
    ~TaskProgress() = default;
};

/// Progress of RPCs. Implemented by RpcEngine.
class CallProgress {
public:
    /// Whether so many incoming RPCs are queued that a wait should run many for each poll.
    [[nodiscard]] bool is_overloaded() const noexcept { return queued_.load(std::memory_order_relaxed) > 1024; }

    /// Whether any incoming RPC has been accepted and has not finished.
    [[nodiscard]] bool has_queued() const noexcept { return queued_ != 0; }

    /// Whether other ranks' calls are paused until this rank has run those that it has.
    [[nodiscard]] virtual bool holds_up_callers() const noexcept = 0;

    /// Says that the queued calls cannot begin until a paused caller goes on.
    virtual void note_standstill() noexcept = 0;

    /// Receives RPC requests and replies, and runs none of the program's mailbox handlers.
    virtual bool receive() = 0;

    /// Ends this rank's pending RPCs with that error.
    virtual void fail(const std::exception_ptr& error) noexcept = 0;

protected:
    ~CallProgress() = default;

    void count_queued(int change) noexcept { queued_ += change; }

private:
    std::atomic<long> queued_ = 0;
};

/// Describes a wait to the engine and to the stall detector.
struct Wait {
    Activity activity;
    std::uint64_t step = 0;              ///< the sequence number of the collective that it waits for, or 0
    const Helping* helping = nullptr;    ///< the value may change during the wait; null means Helping::any
    std::uint64_t team = 0;              ///< the id of that collective's team
    const Envelope* envelope = nullptr;  ///< of the send, receive or probe that it waits in
};

/// The StallObserver's record of one wait that has left its fast path.
struct LongWait {
    std::chrono::steady_clock::time_point last_check = std::chrono::steady_clock::now();
    std::chrono::nanoseconds waited{};
    std::chrono::nanoseconds stalled{};   ///< the part of `waited` since the last sign of progress
    std::chrono::nanoseconds cpu_time{};  ///< of the process's other threads, at the last check
    std::uint64_t handled = 0;            ///< the count of handled messages at the last check
    bool has_run_tasks = false;           ///< since the last check
    bool is_reported = false;
    std::uint64_t subject = 0;  ///< identifies the collective that it is presumed to wait for, or is 0
};

/// Called now and then by a thread that is in a long wait, or in the program's own polling loop.
class IdleObserver {
public:
    /// `activity` is Activity::none for a polling loop.
    virtual void check(Activity activity) = 0;

protected:
    ~IdleObserver() = default;
};

/// Detects and reports waits that hang. A wait calls it only after it has left its fast path.
class StallObserver {
public:
    /// Called now and then during the wait. It may fail the job.
    virtual void check(const Wait& what, LongWait& long_wait) = 0;
    virtual void end(const LongWait& long_wait) noexcept = 0;

    /// Called by the ticker, for asynchronous collectives that no thread is waiting for.
    virtual void check_in_passing() = 0;

    virtual std::string host_of(int rank) = 0;

protected:
    ~StallObserver() = default;
};

}  // namespace tenon::base
