// The rendezvous protocol, which moves large data once, from the sender's buffer into the receiver's. Mailboxes,
// collectives, and send and receive all use it. Each carries the RTS in a packet of its own kind, and decides when the
// receiver has a buffer for it.
//
//   sender --- RTS (id, size, and an offset in the heap or a remote key) ---> receiver
//          --- rndv_head (the first bytes), if the caller asks for that ---->
//
//   The receiver copies the rest from the sender's heap if that is mapped, or else reads it with the transport's get,
//   which is cross-memory attach on a node and an RMA read on a network:
//          <-- rndv_fin -----------------------------------------------------
//
//   If it can do neither:
//          <-- rndv_cts -----------------------------------------------------
//          --- rndv_data, rndv_data, ... ----------------------------------->
//
// The head keeps a network link busy until the first get begins.
//
// A transport without RDMA may offer `send_data` instead. A sender can then push the data, and needs no FIN:
//
//   sender --- RTS, and with it the head, as far as its credit allows ------> receiver
//          <-- rndv_cts, if there is more ----------------------------------
//          --- the rest --------------------------------------------------->
//
// The CTS travels while the head does, so the link is never idle. The credit bounds the heads that a receiver keeps
// before it has their buffers. It is returned in the receiver's own RTS and CTS packets.
#pragma once

#include "base/p2p/active_list.hpp"
#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/pushed_part.hpp"
#include "base/p2p/rndv_get.hpp"

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace tenon::base {

/// The fixed part of an RTS. A remote key may follow it.
struct Rts {
    /// Reads it from the front of an RTS. Throws if it is malformed.
    static Rts in(utils::Bytes rts);

    std::uint64_t id = 0;  ///< unique on the sender
    std::uint64_t size = 0;
    std::uint64_t offset = 0;  ///< of the data, in the sender's heap or in the region of the key
    std::uint32_t head = 0;    ///< how many bytes come unasked
    std::uint16_t is_in_heap = 0;
    std::uint8_t is_pushed = 0;
    std::uint8_t uses_credit = 0;  ///< whether its head counts against the credit for pushing
    std::uint64_t accepted =
        0;  ///< if it is pushed: the bytes of the receiver's own heads that the sender has accepted
};

/// What a rendezvous needs to know of the symmetric heaps, whose memory needs no registration. Implemented by
/// RemoteMemory.
class HeapAccess {
public:
    /// This rank's heap, if peers reach it through that transport without asking for a key. Otherwise it is empty.
    [[nodiscard]] virtual utils::Bytes heap_shared_through(const framework::Transport& transport) const = 0;

    /// Another rank's heap, as a mapping or as a remote key. Either may be null.
    virtual std::byte* mapped(int rank) = 0;
    virtual const framework::Transport::Remote* whole_heap(int rank) = 0;

protected:
    ~HeapAccess() = default;
};

/// The sender's side of one rendezvous. The peer's `send_lock` guards it.
class RndvSend : public std::enable_shared_from_this<RndvSend> {
public:
    RndvSend(Endpoint& peer, utils::Bytes data) : peer_(peer), data_(data) {}

    /// The caller's header, followed by the RTS. The caller sends this.
    [[nodiscard]] utils::Bytes packet() const { return packet_; }

    [[nodiscard]] std::size_t head_size() const { return rts_.head; }

    /// Whether the buffer may be reused. It needs no lock.
    [[nodiscard]] bool is_complete() const { return is_complete_.load(std::memory_order_acquire); }

    /// Says that the data is now in `copy`, and that the old buffer may change. A get that the receiver has begun
    /// cannot be stopped, so check `is_spoiled` at the end.
    void move_to(utils::Bytes copy) {
        data_ = copy;
        is_spoiled_ = !is_streaming_;
    }
    [[nodiscard]] bool is_spoiled() const { return is_spoiled_; }

    /// For a caller that no longer waits for the end: the send keeps the vector that holds its data.
    void adopt(std::vector<std::byte> data) { owned_ = std::move(data); }

    /// Runs under the `send_lock` when the send completes.
    std::function<void()> on_complete;

private:
    friend class Rendezvous;

    Endpoint& peer_;
    utils::Bytes data_;
    Rts rts_;
    std::vector<std::byte> packet_;
    std::vector<std::byte> owned_;
    framework::Transport::Region region_;
    std::size_t sent_ = 0;  // by `rndv_head` and `rndv_data`
    bool is_streaming_ = false;
    bool is_spoiled_ = false;
    PushedPart head_;
    PushedPart rest_;
    bool awaits_reply_ = false;
    bool is_pushing_ = false;
    std::atomic<bool> is_complete_ = false;
};

/// The receiver's side of one rendezvous.
class RndvReceive {
public:
    using OnComplete = std::function<void(const std::exception_ptr&)>;

    RndvReceive(Endpoint& peer, const Rts& rts, std::span<std::byte> target)
        : peer_(peer), rts_(rts), target_(target) {}

    /// Whether the buffer is filled and the sender needs nothing more from this rank. After Rendezvous::abandon, it
    /// says only that nothing writes to the buffer.
    [[nodiscard]] bool is_complete() const { return is_complete_.load(std::memory_order_acquire); }

    /// As `is_complete`, but it first lets a thread finish that has just sent the FIN.
    [[nodiscard]] bool has_settled() {
        const std::scoped_lock lock(lock_);
        return is_complete();
    }

    /// Null unless the transport has failed in a get. The data then comes in fragments, if it can.
    [[nodiscard]] std::exception_ptr error() const {
        return has_error_.load(std::memory_order_acquire) ? error_ : nullptr;
    }

private:
    friend class Rendezvous;
    enum class Stage : std::uint8_t { to_read, getting, to_send_cts, streaming, pushed, to_send_fin, done };

    // Guards the members below. RemoteMemory's mutex, the peer's window lock and its `send_lock` are taken under it. It
    // is held during a copy of any length.
    utils::SpinLock lock_;
    Endpoint& peer_;
    const Rts rts_;
    const std::span<std::byte> target_;
    std::vector<std::byte> key_;
    std::shared_ptr<void> owner_;
    OnComplete on_complete_;
    Stage stage_ = Stage::to_read;
    bool awaits_head_ = rts_.head != 0 && rts_.is_pushed == 0;  // for `rndv_head`
    bool is_abandoned_ = false;
    bool owes_fin_ = true;
    std::size_t received_ = rts_.head;  // where the next `rndv_data` goes
    std::optional<RndvGet> get_;
    PushedPart head_;
    PushedPart rest_;
    std::exception_ptr error_;  // written once, before the release store to `has_error_`
    std::atomic<bool> has_error_ = false;
    std::atomic<bool> is_complete_ = false;
};

/// Runs all of this rank's rendezvous. No call waits, and any thread may make them. Ranks are the world's.
class Rendezvous {
public:
    Rendezvous(AmDispatcher& am_dispatcher, Engine& engine, HeapAccess& heaps, int rank);

    /// Where the data must lie for the receiver to read it by itself. Otherwise the sender streams it.
    enum class Access : std::uint8_t { none, heap, any };

    struct Options {
        Access access = Access::any;
        std::size_t head = 0;
    };

    /// The caller of these three holds the peer's `send_lock`. `offer` begins a send. The caller then sends its
    /// `packet`, and after that calls `send_head` if it has asked for a head.
    std::shared_ptr<RndvSend> offer(Endpoint& peer, utils::Bytes header, utils::Bytes data, const Options& options);
    void send_head(RndvSend& send);

    /// Stops reading the buffer of an unfinished send. Its registration lasts as long as the object.
    void cancel(RndvSend& send);

    struct PushOptions {
        std::size_t largest_head;
        bool has_own_credit;  ///< whether the caller bounds the heads that the receiver has to keep
    };

    /// Whether `push` may be used in place of `offer`.
    [[nodiscard]] bool pushes_to(const Endpoint& peer) const {
        return peer.transport.moves_data() && peer.rank != rank_;
    }

    /// The caller holds the peer's `send_lock`. Begins a send, and sends its RTS behind `header`. The send may be
    /// complete on return. It cannot be moved to a copy.
    std::shared_ptr<RndvSend> push(Endpoint& peer, WireTag wire_tag, utils::Bytes header, utils::Bytes data,
                                   const PushOptions& options);

    /// The caller holds the peer's `send_lock`. Whether the transport has yet to send an earlier head. All later
    /// packets wait for a head, so `push` sends no second one meanwhile.
    bool is_pushing_head(const Endpoint& peer);

    /// The head that suits a message which is larger than the eager size.
    [[nodiscard]] static std::size_t usual_head(const Endpoint& peer, std::size_t eager_size) {
        return peer.crosses_nodes() ? std::min<std::size_t>(eager_size, 65536) : 0;
    }

    /// Begins a receive into `target`, which has the size that the RTS gives. `owner` is kept until nothing writes to
    /// the buffer. `on_complete` runs under the receive's lock.
    std::shared_ptr<RndvReceive> accept(int source, utils::Bytes rts, std::span<std::byte> target,
                                        std::shared_ptr<void> owner = nullptr,
                                        RndvReceive::OnComplete on_complete = nullptr);

    /// Does what can be done for that receive now, which may be a long copy. Returns false if that is nothing.
    bool advance(const std::shared_ptr<RndvReceive>& handle);

    /// These two give up the data, before and after `accept`. With `releases_sender`, the send completes.
    void discard(int source, utils::Bytes rts, bool releases_sender);
    void abandon(const std::shared_ptr<RndvReceive>& handle, bool releases_sender);

    /// Abandons the receives that have an `on_complete`, and calls it with that error. The transports must be halted.
    void fail(const std::exception_ptr& error) noexcept;

    [[nodiscard]] int rank() const { return rank_; }

    /// Whether `advance` has anything to do.
    [[nodiscard]] bool is_busy() const {
        return !active_receives_.empty() || !streaming_peers_.empty() || !pushing_.empty();
    }

    /// Whether data is on its way to this rank.
    [[nodiscard]] bool is_receiving();

    /// Advances all sends and receives. Returns false if none has moved.
    bool advance();

private:
    using ReceiveId = std::pair<int, std::uint64_t>;  // the sender's rank, and its id

    struct Peer {
        std::list<std::shared_ptr<RndvSend>> streams;  // in the order of their CTS; guarded by the peer's `send_lock`
        utils::SpinLock window_lock;                   // guards `window`; the transport's locks are taken under it
        GetWindow window;

        std::shared_ptr<RndvSend> last_with_head;  // guarded by the peer's `send_lock`

        // Totals of pushed heads, in bytes. The peer's `send_lock` guards the first two.
        std::uint64_t pushed = 0;
        std::uint64_t push_accepted = 0;                // as far as the peer has told
        std::atomic<std::uint64_t> heads_accepted = 0;  // of the peer's heads, by this rank
    };

    [[nodiscard]] Peer& state_of(const Endpoint& peer) { return peers_[static_cast<std::size_t>(peer.rank)]; }
    std::shared_ptr<RndvSend> find_send(int rank, std::uint64_t id);
    void on_reply(const Packet& packet);
    void on_head(const Packet& packet);
    void on_data(const Packet& packet);
    void accept_head(Endpoint& peer, const Rts& rts);
    void discard_pushed(Endpoint& peer, const Rts& rts);

    // The caller holds the peer's `send_lock`:
    void enlist(const std::shared_ptr<RndvSend>& send, utils::Bytes header, utils::Bytes key, bool awaits_reply);
    bool stream(Endpoint& peer);
    void on_reply_to_push(const std::shared_ptr<RndvSend>& send, const Packet& packet);
    bool test_push(const std::shared_ptr<RndvSend>& send);
    void cancel_push(RndvSend& send);
    void note_accepted(const Endpoint& peer, std::uint64_t total);
    void complete(RndvSend& send);

    // The caller holds the receive's lock:
    void take_head(RndvReceive& receive, utils::Bytes head);
    void stop(RndvReceive& receive, bool releases_sender);
    void begin_read(RndvReceive& receive);
    void begin_pushed_receive(RndvReceive& receive);
    bool copy_from_self(RndvReceive& receive);
    void test_get(RndvReceive& receive);
    bool try_reply(RndvReceive& receive, PacketKind kind);
    static void note_error(RndvReceive& receive, const std::exception_ptr& error);
    void complete_if_done(RndvReceive& receive);

    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    HeapAccess& heaps_;
    const int rank_;
    std::vector<Peer> peers_;
    ActiveList<int> streaming_peers_;
    ActiveList<std::shared_ptr<RndvSend>> pushing_;
    ActiveList<std::shared_ptr<RndvReceive>> active_receives_;  // those that do not just wait for the sender

    utils::SpinLock lock_;  // guards the members below; no lock is taken under it
    std::uint64_t last_id_ = 0;
    std::map<std::uint64_t, std::shared_ptr<RndvSend>> sends_;
    std::map<ReceiveId, std::shared_ptr<RndvReceive>> receives_;

    // Heads that have arrived before their RTS was accepted. An empty entry stands for a head that has not arrived,
    // and is not wanted.
    std::map<ReceiveId, std::vector<std::byte>> early_heads_;
};

}  // namespace tenon::base
