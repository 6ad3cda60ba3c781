#pragma once

#include "base/p2p/active_list.hpp"
#include "base/p2p/rendezvous.hpp"
#include "base/p2p/tag_request.hpp"

#include <atomic>
#include <cstdint>
#include <exception>
#include <list>
#include <memory>
#include <optional>
#include <vector>

namespace tenon::base {

/// The sending half of send and receive; two_sided.hpp has the protocol. Any thread may call it, and no call waits. The
/// sends to one rank leave in the order in which they were started.
class TagSender {
public:
    struct Sizes {
        std::optional<std::size_t> eager;  ///< if it is not set, it depends on the transport
        std::size_t single_copy;  ///< from this size, the receiver gets the data of a blocking send on its node
        std::size_t window;
    };

    /// `may_stream` is false if ranks share CPUs, so that a sender and its receiver may not run at the same time.
    TagSender(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, const Sizes& sizes, bool may_stream);

    /// The fast path. Returns false, and does nothing, unless the whole message can leave now.
    bool try_send(const TagRequest::Arguments& send);

    /// If it throws, the request is not completed.
    void start(TagRequest& request);

    /// Whether any send waits for credit, or for room in the transport.
    [[nodiscard]] bool has_queued() const { return !with_queued_.empty(); }

    /// Retries those sends. Returns false if none has left.
    bool send_queued();

    /// Says that this rank starts no more sends. The ranks that wait for one are told.
    void end();

    /// Ends all sends, present and future, with that error.
    void fail(const std::exception_ptr& error) noexcept;

    /// Calls `visit` with each unfinished send, under its peer's lock.
    void for_each(const std::function<void(const TagRequest&)>& visit);

private:
    struct Pending {
        TagRequest* request;
        std::shared_ptr<RndvSend> rendezvous = nullptr;
    };

    /// Guarded by the peer's `send_lock`.
    struct Peer {
        std::list<Pending> queued;
        std::list<Pending> offered;  // the RTS has left
        std::uint64_t used = 0;      // the credit for all that has been sent
        std::uint64_t granted = 0;   // the credit that the peer has sent, beyond the first window
        bool has_said_blocked = false;
        bool has_asked = false;  // its tag_query has no answer yet
    };

    [[nodiscard]] Peer& state_of(const Endpoint& peer) { return peers_[static_cast<std::size_t>(peer.rank)]; }
    void on_credit(const Packet& packet);
    void on_query(const Packet& packet);

    // The caller holds the peer's `send_lock`:
    [[nodiscard]] bool has_credit(const Peer& state) const { return state.used < sizes_.window + state.granted; }
    bool try_send_eager(Endpoint& peer, const TagRequest::Arguments& send);
    void answer_if_ended(Endpoint& peer);
    bool try_send_first(Endpoint& peer);
    bool try_offer(Endpoint& peer, Pending& pending, std::size_t eager_size);
    bool try_push(Endpoint& peer, Pending& pending);
    void finish(Endpoint& peer, std::list<Pending>& list, std::list<Pending>::iterator pending,
                const std::exception_ptr& error) noexcept;

    AmDispatcher& am_dispatcher_;
    Rendezvous& rendezvous_;
    const Sizes sizes_;
    const bool may_stream_;
    std::vector<Peer> peers_;
    ActiveList<int> with_queued_;
    ActiveList<int> with_offered_;
    std::atomic<bool> has_ended_ = false;

    utils::SpinLock failure_lock_;  // guards `failure_`; no lock is taken under it
    std::exception_ptr failure_;
};

}  // namespace tenon::base
