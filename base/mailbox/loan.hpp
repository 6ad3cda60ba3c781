#pragma once

#include "base/mailbox/channel.hpp"

#include <chrono>
#include <mutex>

namespace tenon::base {

/// A zero-copy send: a large message that leaves straight from the program's buffer while its `send` waits. That wait
/// runs handlers, and a handler may change or free the buffer. So before a handler runs, the loan is "recalled": the
/// unsent part of the message is copied out.
class Loan {
public:
    Loan(Engine& engine, Channel& channel, Channel::Ticket ticket, std::size_t size)
        : engine_(engine), channel_(channel), ticket_(ticket), size_(size) {
        this_thread.loan = this;
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { this_thread.loan = nullptr; }

    /// Recalls the calling thread's loan, if it has one.
    static void recall_any() {
        if (this_thread.loan != nullptr) [[unlikely]]
            this_thread.loan->recall();
    }

    /// Copies the part of the message that has not left.
    void end() {
        const std::scoped_lock lock(channel_.lock());
        channel_.stop_borrowing(ticket_);
        this_thread.loan = nullptr;
    }

private:
    // First waits for the message to leave, for about as long as the copy would take.
    [[gnu::noinline]] void recall() {
        using Clock = std::chrono::steady_clock;
        const Clock::time_point deadline = Clock::now() + std::chrono::nanoseconds(size_ / 2);
        engine_.wait({Activity::transfer}, [&] { return channel_.has_sent(ticket_) || Clock::now() > deadline; });
        end();
    }

    Engine& engine_;
    Channel& channel_;
    Channel::Ticket ticket_;
    std::size_t size_;
};

}  // namespace tenon::base
