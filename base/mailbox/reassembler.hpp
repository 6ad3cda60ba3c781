#pragma once

#include "base/mailbox/mailbox_context.hpp"

#include <tenon/detail/message_sink.hpp>

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace tenon::base {

/// Receives one mailbox's large messages, in fragments or by rendezvous, into the objects that the handler will see;
/// send_queue.hpp has the protocol. However many ranks send, the rendezvous in progress hold at most 16 windows, or one
/// message. Ranks are the team's. Only the thread that has claimed the inbox may call it.
///
/// A null `sink` says that the mailbox is closed, and its messages are dropped.
class Reassembler {
public:
    struct Message {
        std::shared_ptr<detail::MessageSink::Incoming> incoming;  ///< null if it was dropped
        std::size_t credit = 0;                                   ///< what it has cost, beyond its packets
    };

    /// Errors that lose a message are deferred to `thread`.
    Reassembler(MailboxContext& context, const Group& group, const void* thread)
        : context_(context), group_(group), thread_(thread) {}

    /// Returns the message that this packet completes. Call `accept_waiting` afterwards.
    std::optional<Message> on_packet(const Packet& packet, detail::MessageSink* sink);

    /// Begins as many rendezvous as the limit allows.
    void accept_waiting(detail::MessageSink* sink);

    /// Frees the unfinished messages, and lets their senders go on.
    void drop_all();

private:
    struct Reassembly {
        std::shared_ptr<detail::MessageSink::Incoming> incoming;  // null if it is being dropped
        std::size_t size;
        bool is_rendezvous;
        std::size_t received = 0;  // in fragments
        std::shared_ptr<RndvReceive> receive = nullptr;
    };

    Reassembly& begin(int source, std::size_t size, bool is_rendezvous, detail::MessageSink* sink);
    void accept(int source, Reassembly& reassembly, utils::Bytes rts);
    void require_settled(int source, const Reassembly& reassembly);
    Message end(int source);

    MailboxContext& context_;
    const Group& group_;
    const void* thread_;
    std::map<int, Reassembly> reassemblies_;                     // by source rank
    std::list<std::pair<int, std::vector<std::byte>>> waiting_;  // a source rank, and its RTS
    std::size_t accepted_bytes_ = 0;
};

}  // namespace tenon::base
