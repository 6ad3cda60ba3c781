#pragma once

#include "base/mailbox/mailbox_table.hpp"

#include <memory>

namespace tenon::base {

class TeamHold;

/// Implements the calls of a Mailbox<T>, and closes the mailbox when the program drops its last handle. The
/// MailboxTable keeps the state until every rank of the team has closed the mailbox.
class MailboxOwner {
public:
    MailboxOwner(std::shared_ptr<TeamHold> hold, MailboxState& state);
    MailboxOwner(const MailboxOwner&) = delete;
    MailboxOwner& operator=(const MailboxOwner&) = delete;
    ~MailboxOwner();

    /// `lane` is the calling thread's aggregation buffer for `rank`, or null if the caller does not know that buffer.
    void send(int rank, const detail::Lane* lane, utils::Bytes message) {
        Engine& engine = engine_;  // a copy, since this object may be destroyed once the message is sent
        engine.require_open("send");
        if (lane == nullptr || !state_.outbox.try_send_immediate(*lane, message)) state_.outbox.send(rank, message);
        engine.rethrow_deferred();
    }

    /// Collective. Returns when all messages sent to this mailbox have been handled, including those that handlers
    /// send.
    void drain();

private:
    std::shared_ptr<TeamHold> hold_;
    std::uint64_t serial_;
    Engine& engine_;
    MailboxState& state_;
};

}  // namespace tenon::base
