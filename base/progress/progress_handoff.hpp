#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/pages.hpp"

#include <atomic>
#include <chrono>

namespace tenon::base {

/// What the program's waits and the ProgressThread tell each other, so that only one of them looks after the network.
/// The count of polls is only advice.
///
/// A ProgressThread that stands aside sleeps on a timer, which a program that polls keeps putting off. To wake it for a
/// look instead would interrupt the program, for up to 50 microseconds in a virtual machine.
class alignas(utils::false_sharing_size) ProgressHandoff {
public:
    // For the program's threads:

    void note_poll() noexcept {
        const unsigned polls = polls_.load(relaxed) + 1;
        polls_.store(polls, relaxed);
        is_polling_.store(true, relaxed);
        if (is_aside_.load(relaxed) && (polls & (polls_per_clock_.load(relaxed) - 1)) == 0) [[unlikely]]
            put_off_timer();
    }

    void note_sleep() noexcept {
        polls_.store(0, relaxed);
        if (is_aside_.load(relaxed) && is_aside_.exchange(false)) ring_alarm();
    }

    /// A thread that stops polling may leave work in a library, which its descriptor no longer shows.
    void note_leaving() noexcept {
        is_polling_.store(false, relaxed);
        if (is_asleep_.load(relaxed) && is_asleep_.exchange(false)) [[unlikely]]
            ring_alarm();
    }

    /// Whether there is a ProgressThread, and so a network.
    [[nodiscard]] bool is_open() const noexcept { return static_cast<bool>(alarm_); }

    /// Changes when the network has woken the ProgressThread, or a transport has worked and found no message.
    [[nodiscard]] unsigned traffic() const noexcept { return traffic_.load(relaxed); }
    void note_traffic() noexcept { traffic_.store(traffic() + 1, relaxed); }

    // For the ProgressThread:

    /// Once. Throws Error.
    void open();

    /// Readable from `ring_alarm` until `silence_alarm`.
    [[nodiscard]] int alarm() const noexcept { return alarm_.get(); }
    void ring_alarm() const noexcept;
    void silence_alarm() const noexcept;

    /// Whether, since the last call, the program has polled in earnest, or has begun a poll that it is still in.
    bool has_polled() noexcept {
        const unsigned polls = polls_.exchange(0, relaxed);
        return polls >= polls_in_earnest || (polls > 0 && is_polling_.load(relaxed));
    }

    /// Returns when the program sleeps, or at most two milliseconds after it has stopped polling.
    void stand_aside() noexcept;

    /// Set it before the transports are asked. Their own locks then order it against a thread that polls.
    void set_asleep(bool is_asleep) noexcept { is_asleep_ = is_asleep; }

private:
    static constexpr auto relaxed = std::memory_order_relaxed;
    static constexpr unsigned polls_in_earnest = 8;

    void put_off_timer() noexcept;

    std::atomic<unsigned> polls_ = 0;
    std::atomic<unsigned> polls_per_clock_ = polls_in_earnest;  // a power of two
    std::atomic<unsigned> traffic_ = 0;
    std::atomic<bool> is_polling_ = false;
    std::atomic<bool> is_aside_ = false;
    std::atomic<bool> is_asleep_ = false;
    std::atomic<std::chrono::steady_clock::time_point> timer_set_at_{};
    std::atomic<std::chrono::steady_clock::time_point> clock_read_at_{};
    utils::FileDescriptor alarm_;
    utils::FileDescriptor timer_;
};

}  // namespace tenon::base
