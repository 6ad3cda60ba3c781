// What the engine asks of the other parts, while a thread waits.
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

struct Packet;

/// A poll, here and below, returns false if there was nothing to do.
class MessageProgress {
public:
    /// If nothing is there, it looks for a message that many times.
    virtual bool poll(unsigned looks) = 0;

    /// Receives and sends packets, and runs no handler.
    virtual bool receive_packets() = 0;

    /// Sees a packet before its usual receiver, and returns true if it has dealt with it. It must not wait.
    using Interceptor = detail::FunctionRef<bool(const Packet&)>;

    /// As `receive_packets`, but for one packet at most.
    virtual void receive_one(Interceptor interceptor) = 0;

    /// This thread has stopped sending for now, so its batches leave, and its next message is no part of a stream.
    virtual void end_streams() noexcept = 0;

    /// On the ticker's thread, which runs no code of the program's.
    virtual Ticker::Need tick() = 0;

    /// For good. Afterwards no transport touches the program's memory.
    virtual void halt() noexcept = 0;

protected:
    ~MessageProgress() = default;
};

class WriteProgress {
public:
    /// Sends off the puts and atomics that wait in batches.
    virtual void flush_batches() = 0;

protected:
    ~WriteProgress() = default;
};

class CollectiveProgress {
public:
    [[nodiscard]] bool is_busy() const noexcept { return is_busy_.load(std::memory_order_relaxed); }

    virtual bool advance(bool may_run_program_code) = 0;

    /// Called now and then while anything waits. Returns true if an asynchronous call is unfinished.
    virtual bool review() = 0;

    /// Ends all calls, present and future, with that error.
    virtual void fail(const std::exception_ptr& error) noexcept = 0;

protected:
    ~CollectiveProgress() = default;

    void set_busy(bool is_busy) noexcept { is_busy_.store(is_busy, std::memory_order_relaxed); }

private:
    std::atomic<bool> is_busy_ = false;
};

/// Which tasks a wait inside a task may begin. One that is not its own descendant might wait for the task beneath it,
/// for ever.
enum class Helping : std::uint8_t { any, own_at_first, own };

class TaskProgress {
public:
    /// Runs one task. A wait is impatient when it has long had nothing to do.
    virtual bool help(Helping helping, bool is_starved) = 0;

protected:
    ~TaskProgress() = default;
};

class CallProgress {
public:
    /// So many calls of other ranks are queued that they should run before more are taken in.
    [[nodiscard]] bool is_overloaded() const noexcept { return queued_.load(std::memory_order_relaxed) > 1024; }

    /// Calls that have been taken in, and have not ended.
    [[nodiscard]] bool has_queued() const noexcept { return queued_ != 0; }

    /// Takes in answers, and runs no handler of the program's.
    virtual bool receive() = 0;

    /// Ends the unanswered calls with that error.
    virtual void fail(const std::exception_ptr& error) noexcept = 0;

protected:
    ~CallProgress() = default;

    void count_queued(int change) noexcept { queued_ += change; }

private:
    std::atomic<long> queued_ = 0;
};

struct Wait {
    Activity activity;
    std::uint64_t step = 0;            ///< the number of a team's call, if it waits for one
    const Helping* helping = nullptr;  ///< it may change during the wait; null for any
    std::uint64_t team = 0;            ///< whose call that is
};

/// What is known of one wait that has become long. It is for the StallObserver to keep.
struct LongWait {
    std::chrono::steady_clock::time_point last_look = std::chrono::steady_clock::now();
    std::chrono::nanoseconds waited{};
    std::chrono::nanoseconds stalled{};   ///< the part of that since it last got on
    std::chrono::nanoseconds cpu_time{};  ///< of the process
    std::uint64_t handled = 0;
    bool has_run_tasks = false;  ///< since the last look
    bool is_reported = false;
    std::uint64_t subject = 0;  ///< the collective call that it is taken to wait for, or 0
};

/// Hears, now and then, from a thread that is in a long wait or in a loop of polls.
class IdleObserver {
public:
    /// `activity` is none for a loop.
    virtual void check(Activity activity) = 0;

protected:
    ~IdleObserver() = default;
};

/// Explains the waits that go wrong. Only waits that have left their fast path call it.
class StallObserver {
public:
    /// It may fail the job.
    virtual void check(const Wait& what, LongWait& long_wait) = 0;
    virtual void end(const LongWait& long_wait) noexcept = 0;

    /// For collectives that go on while nobody waits.
    virtual void check_in_passing() = 0;

    virtual std::string host_of(int rank) = 0;

protected:
    ~StallObserver() = default;
};

}  // namespace tenon::base
