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
#include <optional>
#include <string>

namespace tenon::base {

struct Envelope;
struct Packet;
struct Wait;

using Condition = detail::FunctionRef<bool()>;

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

    /// Whether messages have arrived for a mailbox whose handler runs only on that thread. It is only a hint.
    [[nodiscard]] virtual bool has_messages_for(const void* thread) = 0;

    /// Whether an asynchronous send or receive is unfinished.
    [[nodiscard]] virtual bool has_futures() const = 0;

    /// Called now and then by long waits, and by the ticker. Ends the receives that wait for a rank which has shut
    /// down.
    virtual void check_sources() = 0;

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

/// What a thread has found to do for tasks. A later value outranks an earlier one.
enum class TaskWork : std::uint8_t {
    none,
    polling,   ///< nothing, but some tasks wait for conditions that ring no doorbell
    yielding,  ///< only tasks that call `poll` in a loop of their own
    done,      ///< a task has begun, or has gone on after a wait
};

/// The terms on which a thread that waits or polls lets tasks run.
struct HelpRequest {
    bool begins_tasks = true;            ///< otherwise tasks are only resumed
    bool is_wait = false;                ///< otherwise at most one task begins
    bool has_just_begun = false;         ///< the wait is still in its first microseconds
    const Condition* is_over = nullptr;  ///< the wait's condition, if another thread may test it meanwhile

    /// Set if the thread may hold a mutex that tasks take; see Turn.
    std::optional<std::chrono::nanoseconds> patience = std::nullopt;
};

/// A send, or a task's loop on `Future::ready`, runs no other task, so a program may hold a std::mutex across it. But
/// one that has been stuck for this long may depend on such a task, and goes on as any other wait.
inline constexpr std::chrono::seconds longest_wait_without_tasks{2};

/// The HelpRequest::patience of a send.
inline constexpr std::chrono::seconds longest_lending_by_send{10};

/// Runs tasks for the threads that wait, and suspends the tasks that wait. Implemented by Dispatcher.
class TaskProgress {
public:
    /// Lets other tasks run for a moment. A task on a fiber is suspended meanwhile.
    virtual TaskWork help(const HelpRequest& request) = 0;

    /// Engine::wait for a task, or for a wait with a key.
    virtual void wait(const Wait& what, Condition done) = 0;

    /// Whether any task is queued, running or suspended.
    [[nodiscard]] virtual bool has_tasks() const = 0;

    /// Says why tasks cannot begin, and what to do about it. Empty if none lacks a stack.
    [[nodiscard]] virtual std::string shortage_of_stacks() const = 0;

    /// Called when the job has failed, before a wait throws. It lets the suspended tasks throw first.
    virtual void interrupt_waits() noexcept = 0;

    /// For a thread that may run no task: has another thread run the incoming RPCs, and waits for that. Returns false
    /// if that thread is blocked, as on a mutex that the caller holds.
    virtual bool serve_calls_elsewhere() = 0;

    /// For a wait that runs no tasks. The first says whether handlers are due on a thread that stands still meanwhile:
    /// the caller's deputy, or its lender. The second lets that thread run them.
    [[nodiscard]] virtual bool holds_up_handlers() const = 0;
    virtual void let_handlers_run() = 0;

protected:
    ~TaskProgress() = default;
};

/// Progress of RPCs. Implemented by RpcEngine.
class CallProgress {
public:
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
    /// Whether other tasks may run during it. A program does not expect that of a put or of a mailbox's send.
    [[nodiscard]] constexpr bool runs_tasks() const {
        return activity != Activity::transfer && (activity != Activity::room || is_stuck);
    }

    Activity activity;
    bool is_stuck = false;               ///< see `longest_wait_without_tasks`
    bool must_finish = false;            ///< if it closes a cycle, another wait of that cycle throws
    bool may_be_left = false;            ///< nothing is left half done if a WaitMonitor ends it
    std::uint64_t step = 0;              ///< the sequence number of the collective that it waits for, or 0
    std::uint64_t team = 0;              ///< the id of that collective's team
    const Envelope* envelope = nullptr;  ///< of the send, receive or probe that it waits in
    const char* awaited = nullptr;       ///< what the future that it waits for stands for, such as "a task"

    /// If set, whoever makes the condition true calls `wake_waits_for` with it, so a suspended task is not polled.
    const void* key = nullptr;

    /// If set, the wait is for a task or a mutex, and this names the stack that runs or holds it; see `stack_identity`.
    const std::atomic<const void*>* owner = nullptr;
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
