#pragma once

#include "base/p2p/matcher.hpp"
#include "base/p2p/rendezvous.hpp"
#include "base/p2p/tag_request.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace tenon::base {

/// The receiving half of send and receive; two_sided.hpp has the protocol. Any thread may call it, and no call waits.
class TagReceiver {
public:
    /// A message that has arrived, whole or as its RTS.
    struct Message {
        Envelope envelope;
        detail::ElementType element;
        std::size_t bytes;
    };

    TagReceiver(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, Engine& engine, std::size_t window);

    /// If it throws, the request is not completed.
    void start(TagRequest& request);

    /// Ends the request with Cancelled, and returns true, unless a message has matched it or it has ended.
    bool cancel(TagRequest& request);

    /// Handles `tag_eager` and `tag_rts`, under the ReceiveLoop's lock.
    void on_message(const Packet& packet);

    /// The message that a receive with this envelope would get now.
    std::optional<Message> probe(const Envelope& envelope);

    /// Ends the receives that are waited for, and whose source has shut down, with PeerFailed. A long wait or the
    /// ticker calls it, at any rate.
    void check_sources();

    /// For a wait in a probe of that rank: throws what a receive would get from `check_sources`.
    void check_source_of_probe(int source);

    /// Widens the windows of senders that have been blocked for a while.
    Ticker::Need tick();

    /// Says that the job is idle, so that the next tick widens the windows of all blocked senders.
    void unblock_all();

    /// Ends the receives that have no message, and all later ones, with that error.
    void close(const std::exception_ptr& error) noexcept;

    /// Call it after `close`. Drops the messages that wait, and all later ones, so that their senders can go on.
    void drop_messages();

    /// How many messages have been dropped, and the first few of them.
    struct Dropped {
        std::size_t count = 0;
        std::vector<Message> first = {};
    };
    [[nodiscard]] Dropped dropped();

    /// Whether the data of a receive is on its way.
    [[nodiscard]] bool is_fetching() const { return fetching_.load(std::memory_order_acquire) != 0; }

    /// How many messages have arrived.
    [[nodiscard]] std::uint64_t arrivals() const { return arrivals_.load(std::memory_order_relaxed); }

    /// These call `visit` under the lock, oldest first.
    void for_each_posted(const std::function<void(const TagRequest&)>& visit);
    void for_each_unexpected(const std::function<void(const Message&)>& visit);

private:
    using Clock = std::chrono::steady_clock;

    struct Unexpected {
        detail::ElementType element;
        bool is_rts;
        std::vector<std::byte> body;
    };

    struct Peer {
        std::uint64_t granted = 0;  // all the credit that it has been sent
        std::size_t owed = 0;       // for messages that have been received since
        std::size_t extra = 0;      // by how much its window has been widened
        int posted = 0;             // the receives that name it
        int waits_seen = 0;         // how many checks have found it waited for, up to `waits_before_query`
        std::optional<Clock::time_point> ended_at;  // when its tag_ended came
    };

    /// A sender that has no credit left.
    struct Blocked {
        Clock::time_point since;  // none of its messages has been received since then
        bool is_probed = false;   // a probe has found nothing
        bool is_job_idle = false;
    };

    void on_blocked(const Packet& packet);
    void on_ended(const Packet& packet);
    static bool is_check_due(std::atomic<Clock::time_point>& next_check);

    // The caller holds `lock_`:
    [[nodiscard]] Peer& state_of(int rank) { return peers_[static_cast<std::size_t>(rank)]; }
    [[nodiscard]] int& posted_for(int rank) { return rank == any_rank ? posted_for_any_ : state_of(rank).posted; }
    void deliver(TagRequest& request, const Envelope& envelope, detail::ElementType element, bool is_rts,
                 utils::Bytes body);
    void drop(const Envelope& envelope, detail::ElementType element, bool is_rts, utils::Bytes body);
    void fetch(TagRequest& request, int source, utils::Bytes rts, std::size_t bytes);
    [[nodiscard]] std::exception_ptr error_if_ended(int source);
    void owe_credit(int source, std::size_t credit);
    void widen(int source, std::size_t factor);
    void grant(int source, std::size_t credit);

    AmDispatcher& am_dispatcher_;
    Rendezvous& rendezvous_;
    Engine& engine_;
    const std::size_t window_;
    std::atomic<int> fetching_ = 0;
    std::atomic<std::uint64_t> arrivals_ = 0;  // written under `lock_`
    std::atomic<Clock::time_point> next_check_{};
    std::atomic<Clock::time_point> next_check_of_probe_{};

    // Guards the members below. It is taken under the ReceiveLoop's lock. The locks of Rendezvous and a peer's
    // `send_lock` are taken under it.
    utils::SpinLock lock_;
    Matcher<TagRequest*, Unexpected> matcher_;
    std::vector<Peer> peers_;
    int posted_for_any_ = 0;
    std::size_t reserve_;             // by how much windows may still be widened within the bound
    std::map<int, Blocked> blocked_;  // by rank
    std::exception_ptr failure_;
    std::optional<Dropped> dropped_;  // set by `drop_messages`
};

}  // namespace tenon::base
