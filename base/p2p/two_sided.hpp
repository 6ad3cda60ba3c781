// Send and receive: messages that go into a buffer of the receiver's, matched by team, source and tag.
//
//   sender --- tag_eager (tag, type, data), up to the eager size ---> receiver
//          --- tag_rts (tag, type, RTS), above it ------------------> once it is matched, see rendezvous.hpp
//
//   Flow control, for each pair of ranks and across all their teams:
//          <-- tag_credit (the total so far) ------------------------ after a quarter to half of the window is received
//          --- tag_blocked (the total that it has been sent) -------> when the sender has no credit left
//
//   A receive from a rank that has shut down:
//          <-- tag_query -------------------------------------------- once, when a receive has waited for that sender
//          --- tag_ended -------------------------------------------> when the sender has shut down and sent all it had
//
// So a rank keeps one window of unexpected messages for each sender. If a sender stays blocked, the receiver widens its
// window, out of a reserve of 32 windows that all senders share. That bound would still deadlock a program that wants a
// later message first. So it is exceeded if a receive or a probe may be waiting for that sender, or if the job is idle.
#pragma once

#include "base/p2p/tag_receiver.hpp"
#include "base/p2p/tag_sender.hpp"
#include "mca_params/registry.hpp"

#include <atomic>
#include <exception>
#include <string>

namespace tenon::base {

/// This rank's sends and receives, of all teams.
class TwoSided {
public:
    TwoSided(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, Engine& engine, const params::Registry& parameters);

    [[nodiscard]] TagSender& sender() { return sender_; }
    [[nodiscard]] TagReceiver& receiver() { return receiver_; }

    /// Counts the requests that no thread is blocked in. While there are any, the ticker advances them.
    void note_future_begun();
    void note_future_ended() noexcept { --futures_; }
    [[nodiscard]] bool has_futures() const { return futures_ != 0; }

    /// As `has_futures`, for the ticker. If it returns false, the next `note_future_begun` asks for a tick.
    bool needs_ticks();

    /// For the ticker: whether the program has begun many requests since the last call. It then waits for them itself,
    /// and the ticker should keep looking, slowly, so that the next request need not wake it.
    bool is_program_active() { return recently_begun_.exchange(0, std::memory_order_relaxed) >= 16; }

    /// Whether a request is unfinished that the shutdown must wait for: one that a coroutine awaits, or a receive whose
    /// data is on its way.
    [[nodiscard]] bool may_resume_program();

    /// Ends all requests, present and future, with that error. The transports must be halted.
    void fail(const std::exception_ptr& error) noexcept;

    /// For a stall report: the first few sends, receives and messages that have not been matched. It may be empty.
    [[nodiscard]] std::string describe_unmatched();

    /// For the end of the job: prints the messages that nobody has received.
    void report_unreceived(int rank);

private:
    Rendezvous& rendezvous_;
    Engine& engine_;
    TagSender sender_;
    TagReceiver receiver_;
    std::atomic<long> futures_ = 0;
    std::atomic<unsigned> recently_begun_ = 0;  // only a hint, so an update may be lost
    std::atomic<bool> is_ticking_ = false;
};

}  // namespace tenon::base
