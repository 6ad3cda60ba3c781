// The interface between the code that all network transports share and one network library.
#pragma once

#include "components/common/network/cards.hpp"
#include "utils/bytes.hpp"
#include "utils/interfaces.hpp"

#include <tenon/mca/transport.h>
#include <tenon/mca/adapter.hpp>

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace tenon::network {

/// One endpoint of a network library (libfabric or UCX) on one interface or device. It hides all that differs between
/// the libraries. The manual and the parameter `transport_links` call a rail a link.
///
/// No call waits for a peer. A rail need not keep any order, not even between two messages to one peer.
///
/// The Transport serialises the calls within each of these groups, but runs the groups concurrently:
///
///   for each peer   `connect`, `attach`, `send`, `put`, `get` and `atomic`
///   polling         `progress`, `arm`, `arrivals` and `consume`
///   memory          `register_memory`, and the destructor of a Memory
///
/// None of them runs during `halt`. Any thread may at any time call the other const members, or destroy a RemoteKey. A
/// rail whose library cannot take such calls has a lock of its own.
class Rail {
public:
    /// The library's handle for another rank's rail.
    struct Peer {
        virtual ~Peer() = default;
    };

    /// A memory registration, for local and remote reading and writing. A peer passes `key` to `attach`.
    struct Memory {
        virtual ~Memory() = default;
        std::string key;
    };

    /// An unpacked remote key, which gives access to a peer's Memory.
    struct RemoteKey {
        virtual ~RemoteKey() = default;
    };

    /// A local buffer and the registration that covers it. `memory` may be null unless the rail `needs_local_memory`.
    struct Local {
        std::span<std::byte> bytes;
        const Memory* memory = nullptr;
    };

    /// The context of one operation. The caller must not move or free it while the operation is pending.
    struct OpContext {
        std::array<void*, 8> scratch{};  ///< for the library's own use, as libfabric's fi_context2
        int rank = -1;                   ///< the peer, or -1 for a receive
    };

    /// A packet that has arrived.
    struct RecvCompletion {
        std::span<std::byte> packet;
        OpContext* op = nullptr;  ///< the receive that it completed, if the rail posted one
    };

    /// Receives a rail's completions and errors, from inside the rail's own calls. It does not call the rail.
    class Listener {
    public:
        /// Only `progress` and `arm` call it, maybe before the call that began the operation has returned.
        virtual void finish(OpContext& op) noexcept = 0;

        /// Any call may call it. `rank` is -1 if the peer is not known. An operation that has failed never finishes.
        virtual void fail(int rank, const std::string& reason) noexcept = 0;

        /// Any thread may call it, when the library has run into a limit of this process. No peer is to blame.
        virtual void exhaust(const std::string& reason) noexcept = 0;

    protected:
        ~Listener() = default;
    };

    /// What a rail is opened with.
    struct Setup {
        mca::Host host;
        Listener& listener;
        std::size_t index;                      ///< which of this rank's rails it is
        std::span<const Interface> interfaces;  ///< those that the parameters allow, best first
        std::string why_no_interface;           ///< the message to decline with if `interfaces` is empty
        bool is_interface_named;                ///< whether the user has set transport_if_include
        bool is_for_rdma = false;               ///< if so, the rail must not open on TCP, and otherwise not on a card
        std::span<const Card> cards = {};       ///< those that the parameters allow, best first
    };

    /// A rail's address and capabilities.
    struct Caps {
        std::string kind;                         ///< only rails of the same kind can communicate
        std::string location;                     ///< its device or interface, for error messages and the log
        std::string address;                      ///< what a peer passes to `connect`
        std::optional<Address> ip;                ///< set if peers reach the rail at an IP address
        std::size_t largest_message = SIZE_MAX;   ///< for `send`
        std::size_t largest_transfer = SIZE_MAX;  ///< for `put` and `get`
        std::size_t receive_buffers = 0;          ///< how many it wants in `listen`
        bool needs_local_memory = false;          ///< whether local buffers must be registered
        bool has_coherent_atomics = false;
        /// Whether a put completes when the target's card has the data, which may be before its memory has. A get that
        /// follows then completes only when the data is in memory, since a PCIe read does not pass earlier writes.
        bool completes_puts_early = false;
    };

    /// The result of starting an operation. After `pending`, the Listener learns how it ends. After `retry` nothing is
    /// pending: the library has no room, or it has failed and the Listener has been told.
    enum class Posted : std::uint8_t { done, pending, retry };

    /// The offsets of an atomic's three values in its Local buffer. Each value is as wide as the atomic.
    enum : std::size_t { operand_at = 0, expected_at = 8, previous_at = 16 };

    virtual ~Rail() = default;

    [[nodiscard]] const Caps& caps() const { return caps_; }

    /// Starts receiving. It is called once, on rail 0 only, with at most `receive_buffers` buffers.
    virtual void listen(std::span<const Local> buffers) = 0;

    /// Throws if the peer is out of reach.
    virtual std::unique_ptr<Peer> connect(int rank, const std::string& address) = 0;

    /// Whether a handshake that `connect` has begun is still under way. Only a rail whose library cannot be closed
    /// during a handshake overrides it.
    [[nodiscard]] virtual bool is_connecting() const { return false; }

    virtual Posted send(Peer& peer, const Local& packet, OpContext& op) = 0;

    /// The packets that `progress` has received, oldest first. `consume` frees the oldest.
    [[nodiscard]] const std::deque<RecvCompletion>& arrivals() const { return arrivals_; }
    void consume() {
        release(arrivals_.front());
        arrivals_.pop_front();
    }

    /// Throws std::bad_alloc if too much is registered, and mca::Declined for memory that cannot be.
    virtual std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) = 0;
    virtual std::unique_ptr<RemoteKey> attach(Peer& peer, utils::Bytes key) = 0;

    /// These three complete only when they have taken effect at the target, but see `completes_puts_early`.
    virtual Posted put(RemoteKey& rkey, std::uint64_t offset, const Local& source, OpContext& op) = 0;
    virtual Posted get(RemoteKey& rkey, std::uint64_t offset, const Local& target, OpContext& op) = 0;
    virtual Posted atomic(RemoteKey& rkey, std::uint64_t offset, const tenon_atomic& atomic, const Local& values,
                          OpContext& op) = 0;

    /// Whether the library supports this operation and width.
    [[nodiscard]] virtual bool has_atomic(const tenon_atomic& atomic) const = 0;

    /// Polls the library. Returns true if it did some work; false may also mean that the library does not say.
    virtual bool progress() = 0;

    /// A descriptor to sleep on, or -1 if the library has none. After `arm` has returned true, the descriptor becomes
    /// readable when `progress` has work. An `arm` that has finished an operation returns false.
    [[nodiscard]] virtual int descriptor() const = 0;
    virtual bool arm() = 0;

    /// Stops the pending operations that would continue without calls of `progress`. It is called once, and only
    /// destructors run afterwards.
    virtual void halt() noexcept = 0;

protected:
    /// Frees the buffer of a packet that has been consumed.
    virtual void release(const RecvCompletion& arrival) = 0;

    Caps caps_;
    std::deque<RecvCompletion> arrivals_;
};

}  // namespace tenon::network

/// The one symbol that link_ofi.so and link_ucx.so export (see library.hpp). It throws if it cannot open the rail.
extern "C" __attribute__((visibility("default"))) tenon::network::Rail* tenon_open_link(
    const tenon::network::Rail::Setup& setup);
