#pragma once

#include "base/mailbox/channel.hpp"

#include <chrono>
#include <mutex>

namespace tenon::base {

/// A message that is leaving from the program's own memory, while its `send` waits. That wait runs handlers, and a
/// handler may change or free that memory. So the loan is recalled before one is called.
class Loan {
public:
    Loan(Engine& engine, Channel& channel, Channel::Ticket ticket, std::size_t size)
        : engine_(engine), channel_(channel), ticket_(ticket), size_(size) {
        this_thread.loan = this;
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { this_thread.loan = nullptr; }

    static void recall_any() {
        if (this_thread.loan != nullptr) [[unlikely]]
            this_thread.loan->recall();
    }

    /// Makes a copy of what has not left.
    void end() {
        const std::scoped_lock lock(channel_.lock());
        channel_.stop_borrowing(ticket_);
        this_thread.loan = nullptr;
    }

private:
    // The message first gets about as long to leave as the copy would take.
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
