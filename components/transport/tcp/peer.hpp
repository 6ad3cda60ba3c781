#pragma once

#include "components/common/network/addresses.hpp"
#include "components/transport/tcp/frame_reader.hpp"
#include "components/transport/tcp/posted_receives.hpp"
#include "components/transport/tcp/send_queue.hpp"
#include "utils/pages.hpp"
#include "utils/socket.hpp"
#include "utils/spin_lock.hpp"

#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

namespace tenon::tcp {

struct Peer;

/// One connection to a peer. The peer's lock guards it, except where noted.
struct Link {
    ///     unused -> connecting -> greeting -> open -> closed
    ///
    /// A link that is `waiting` has no socket: it will try again, or the peer's own attempt has precedence. A
    /// connection that the peer has made opens the link from any earlier state.
    enum class State : std::uint8_t { unused, connecting, greeting, waiting, open, closed };

    Link(Peer& its_peer, std::size_t its_index) : peer(its_peer), index(its_index) {}

    [[nodiscard]] bool is(State wanted) const { return state.load(std::memory_order_acquire) == wanted; }

    Peer& peer;
    const std::size_t index;

    /// After `unused`, only the polling thread changes these two. So it reads them without the lock.
    std::atomic<State> state = State::unused;
    network::Socket socket;

    SendQueue queue;
    bool can_write = false;    ///< it is open, and no write has failed
    bool is_watched = false;   ///< the socket is in the poller's set
    bool awaits_room = false;  ///< the poller watches for room in the socket
    int resets = 0;            ///< the attempts to connect that were closed without an answer
    bool has_unflushed_puts = false;
    std::list<std::vector<SharedCompletion::Ref>> flushes;  ///< those that wait for each unanswered `flush` frame

    FrameReader reader;  ///< only the polling thread uses it
};

/// The state for one rank.
struct alignas(utils::false_sharing_size) Peer {
    Peer(int its_rank, std::size_t link_count) : rank(its_rank) {
        for (std::size_t index = 0; index < link_count; ++index) links.emplace_back(*this, index);
    }

    const int rank;

    /// It is held while a socket is written. Under it are taken only leaves: the locks of `receives`, of a Region, of
    /// the ConnectionMonitor and of the open Sockets.
    utils::SpinLock lock;
    std::deque<Link> links;                           ///< messages use the first
    std::optional<network::RankAddresses> addresses;  ///< known once this rank has tried to connect
    std::uint64_t gets = 0;                           ///< counts them, to give each an id

    PostedReceives receives;
};

/// The peers, each made on first use. Any thread may call it.
class PeerTable {
public:
    PeerTable(int ranks, std::size_t links) : links_(links), by_rank_(static_cast<std::size_t>(ranks)) {}

    Peer& operator[](int rank) {
        std::atomic<Peer*>& entry = by_rank_.at(static_cast<std::size_t>(rank));
        if (Peer* const peer = entry.load(std::memory_order_acquire)) return *peer;
        const std::scoped_lock lock(lock_);
        if (entry == nullptr) entry.store(&peers_.emplace_back(rank, links_), std::memory_order_release);
        return *entry;
    }

    /// The users of a peer that this misses see all that the caller has done before.
    [[nodiscard]] std::vector<Peer*> all() {
        const std::scoped_lock lock(lock_);
        std::vector<Peer*> all;
        all.reserve(peers_.size());
        for (Peer& peer : peers_) all.push_back(&peer);
        return all;
    }

private:
    const std::size_t links_;
    std::vector<std::atomic<Peer*>> by_rank_;  // stored with release under `lock_`, and read without it
    utils::SpinLock lock_;                     // guards `peers_`; no lock is taken under it
    std::list<Peer> peers_;
};

}  // namespace tenon::tcp
