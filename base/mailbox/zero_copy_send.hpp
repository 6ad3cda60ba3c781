#pragma once

#include "base/mailbox/send_queue.hpp"

#include <chrono>
#include <mutex>

namespace tenon::base {

/// A large message that leaves straight from the program's buffer while its `send` waits. That wait runs handlers, and
/// a handler may change or free the buffer. So before a handler runs, the message is copied out.
class ZeroCopySend {
public:
    ZeroCopySend(Engine& engine, SendQueue& queue, SendQueue::Ticket ticket, std::size_t size)
        : engine_(engine), queue_(queue), ticket_(ticket), size_(size) {
        this_thread.zero_copy_send = this;
    }
    ZeroCopySend(const ZeroCopySend&) = delete;
    ZeroCopySend& operator=(const ZeroCopySend&) = delete;
    ~ZeroCopySend() { this_thread.zero_copy_send = nullptr; }

    /// Frees the buffer of the calling thread's send, if it is in one.
    static void release_any() {
        if (this_thread.zero_copy_send != nullptr) [[unlikely]]
            this_thread.zero_copy_send->release();
    }

    /// Copies the message, unless it has left.
    void copy_out() {
        const std::scoped_lock lock(queue_.lock());
        queue_.stop_borrowing(ticket_);
        this_thread.zero_copy_send = nullptr;
    }

private:
    // First waits for the message to leave, for about as long as the copy would take.
    [[gnu::noinline]] void release() {
        using Clock = std::chrono::steady_clock;
        const Clock::time_point deadline = Clock::now() + std::chrono::nanoseconds(size_ / 2);
        engine_.wait({Activity::transfer}, [&] { return queue_.has_sent(ticket_) || Clock::now() > deadline; });
        copy_out();
    }

    Engine& engine_;
    SendQueue& queue_;
    SendQueue::Ticket ticket_;
    std::size_t size_;
};

}  // namespace tenon::base
