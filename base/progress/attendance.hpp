#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/pages.hpp"

#include <sys/eventfd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace tenon::base {

/// What the program's waits and the Sentry tell each other, so that only one of them looks after the network. The count
/// of polls is only advice.
class alignas(utils::line_pair) Attendance {
public:
    // For the program's threads:

    void note_poll() noexcept { polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }

    void note_sleep() noexcept {
        polls_.store(0, std::memory_order_relaxed);
        if (is_aside_.load(std::memory_order_relaxed)) call_back();
    }

    /// A thread that stops polling may leave work in a library, which its descriptor no longer shows.
    void note_leaving() noexcept {
        if (is_asleep_.load(std::memory_order_relaxed) && is_asleep_.exchange(false)) [[unlikely]]
            ::eventfd_write(alarm_.get(), 1);
    }

    /// Changes when the network has woken the Sentry.
    [[nodiscard]] unsigned traffic() const noexcept { return traffic_.load(std::memory_order_relaxed); }

    // For the Sentry:

    /// Whether the program has polled in earnest since the last call.
    bool has_polled() noexcept { return polls_.exchange(0, std::memory_order_relaxed) >= 8; }

    /// Once. The descriptor that `note_leaving` makes readable, or -1 with errno.
    int make_alarm() {
        alarm_ = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        return alarm_.get();
    }

    /// Set it before the transports are asked. Their own locks then order it against a thread that polls.
    void set_asleep(bool is_asleep) noexcept { is_asleep_ = is_asleep; }

    void note_traffic() noexcept { traffic_.fetch_add(1, std::memory_order_relaxed); }

    void stand_aside(std::chrono::nanoseconds period) {
        std::unique_lock lock(mutex_);
        is_aside_ = true;
        called_back_.wait_for(lock, period, [this] { return !is_aside_; });
        is_aside_ = false;
    }

private:
    void call_back() noexcept {
        {
            const std::scoped_lock lock(mutex_);
            is_aside_ = false;
        }
        called_back_.notify_one();
    }

    std::atomic<unsigned> polls_ = 0;
    std::atomic<unsigned> traffic_ = 0;
    std::atomic<bool> is_aside_ = false;
    std::atomic<bool> is_asleep_ = false;
    utils::FileDescriptor alarm_;
    std::mutex mutex_;
    std::condition_variable called_back_;
};

}  // namespace tenon::base
