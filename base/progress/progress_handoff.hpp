#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/pages.hpp"

#include <atomic>
#include <chrono>

namespace tenon::base {

/// Hands the polling of the transports back and forth between the program's threads and the ProgressThread, so that
/// normally only one side polls. The progress thread is in one of three states:
///
///   running  It polls the transports.
///   asleep   It sleeps on the transports' descriptors and on the alarm, which is an eventfd.
///   parked   The program is polling, so the thread sleeps on the alarm and on a timer only.
///
/// A program that polls keeps postponing the timer. If the parked thread woke periodically to check instead, each
/// wake-up would interrupt the program, for up to 50 microseconds in a virtual machine.
///
/// The counters and `is_polling_` are only hints, so they are relaxed and an update may be lost. The progress thread
/// sets `is_parked_` and `is_asleep_`. A program thread clears them by an exchange, so that only one rings the alarm.
class alignas(utils::false_sharing_size) ProgressHandoff {
public:
    // For the program's threads:

    /// Call it before each poll of the transports.
    void note_poll() noexcept {
        const unsigned polls = polls_.load(relaxed) + 1;
        polls_.store(polls, relaxed);
        is_polling_.store(true, relaxed);
        if (is_parked_.load(relaxed) && (polls & (polls_per_clock_.load(relaxed) - 1)) == 0) [[unlikely]]
            postpone_timer();
    }

    /// The caller is about to sleep or compute, so a parked progress thread takes over at once.
    void note_sleep() noexcept {
        polls_.store(0, relaxed);
        if (is_parked_.load(relaxed) && is_parked_.exchange(false)) set_alarm();
    }

    /// The caller stops polling. It may leave work inside a network library that the library's descriptor does not
    /// signal, so a sleeping progress thread is woken.
    void note_leaving() noexcept {
        is_polling_.store(false, relaxed);
        if (is_asleep_.load(relaxed) && is_asleep_.exchange(false)) [[unlikely]]
            set_alarm();
    }

    /// Whether this rank has a ProgressThread, which it has only if some transport needs the target to make progress.
    [[nodiscard]] bool is_open() const noexcept { return static_cast<bool>(alarm_); }

    /// A counter that changes when a transport's descriptor has woken the ProgressThread, or when a transport has done
    /// work without delivering a message.
    [[nodiscard]] unsigned traffic() const noexcept { return traffic_.load(relaxed); }
    void note_traffic() noexcept { traffic_.store(traffic() + 1, relaxed); }

    // For the ProgressThread:

    /// Creates the alarm and the timer. Call it once. Throws Error.
    void open();

    /// A descriptor that is readable from `set_alarm` until `clear_alarm`.
    [[nodiscard]] int alarm() const noexcept { return alarm_.get(); }
    void set_alarm() const noexcept;
    void clear_alarm() const noexcept;

    /// Whether, since the last call, the program has polled `min_active_polls` times, or has begun a poll and is still
    /// in it.
    bool has_polled() noexcept {
        const unsigned polls = polls_.exchange(0, relaxed);
        return polls >= min_active_polls || (polls > 0 && is_polling_.load(relaxed));
    }

    /// Blocks until the program sleeps, or until at most two milliseconds after the program has stopped polling.
    void park() noexcept;

    /// Set it before calling the transports' `prepare_sleep`. Their own locks then order the store against a thread
    /// that polls.
    void set_asleep(bool is_asleep) noexcept { is_asleep_ = is_asleep; }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;
    static constexpr unsigned min_active_polls = 8;

    void postpone_timer() noexcept;

    std::atomic<unsigned> polls_ = 0;
    std::atomic<unsigned> polls_per_clock_ = min_active_polls;  // a power of two
    std::atomic<unsigned> traffic_ = 0;
    std::atomic<bool> is_polling_ = false;
    std::atomic<bool> is_parked_ = false;
    std::atomic<bool> is_asleep_ = false;
    std::atomic<std::chrono::steady_clock::time_point> timer_set_at_{};
    std::atomic<std::chrono::steady_clock::time_point> clock_read_at_{};
    utils::FileDescriptor alarm_;
    utils::FileDescriptor timer_;
};

}  // namespace tenon::base
