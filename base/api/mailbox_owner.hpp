#pragma once

#include "base/mailbox/mailbox_table.hpp"

#include <memory>

namespace tenon::base {

class TeamHold;

/// The mailbox behind a Mailbox<T>, from the program's side.
class MailboxOwner {
public:
    MailboxOwner(std::shared_ptr<TeamHold> hold, MailboxState& state);
    MailboxOwner(const MailboxOwner&) = delete;
    MailboxOwner& operator=(const MailboxOwner&) = delete;
    ~MailboxOwner();

    /// `lane` is the calling thread's, if that is known.
    void send(int rank, const detail::Lane* lane, utils::Bytes message) {
        Engine& engine = engine_;  // this object may be gone once the message has left
        engine.require_open("send");
        if (lane == nullptr || !state_.outbox.try_send_alone(*lane, message)) state_.outbox.send(rank, message);
        engine.rethrow_deferred();
    }

    void drain();

private:
    std::shared_ptr<TeamHold> hold_;
    std::uint64_t serial_;
    Engine& engine_;
    MailboxState& state_;
};

}  // namespace tenon::base
