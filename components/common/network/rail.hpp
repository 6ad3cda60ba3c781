#pragma once

#include "utils/bytes.hpp"
#include "utils/interfaces.hpp"

#include <tenon/mca/transport.h>
#include <tenon/mca/adapter.hpp>

#include <array>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace tenon::network {

/// One endpoint of a network library, on one interface or device: all that differs between the libraries. Calls come
/// from one thread at a time, and none waits for a peer. A link promises no order of any kind.
class Rail {
public:
    struct Peer {
        virtual ~Peer() = default;
    };

    /// Registered for local and remote reading and writing.
    struct Memory {
        virtual ~Memory() = default;
        std::string key;
    };

    /// A peer's Memory.
    struct Window {
        virtual ~Window() = default;
    };

    /// `memory` covers the bytes. It may be null unless the link `needs_local_memory`.
    struct Local {
        std::span<std::byte> bytes;
        const Memory* memory = nullptr;
    };

    /// One operation. While it is pending it stays where it is.
    struct OpContext {
        std::array<void*, 8> scratch{};  ///< the library's
        int rank = -1;
    };

    struct RecvCompletion {
        std::span<std::byte> packet;
        OpContext* step = nullptr;  ///< that has received it, if the link has one for that
    };

    class Listener {
    public:
        virtual void finish(OpContext& step) noexcept = 0;

        /// `rank` is -1 if it is not known. A step that has failed is never finished.
        virtual void fail(int rank, const std::string& reason) noexcept = 0;

    protected:
        ~Listener() = default;
    };

    struct Setup {
        mca::Host host;
        Listener& listener;
        std::size_t index;
        std::span<const Interface> interfaces;  ///< that are allowed, best first
        std::string why_no_interface;
        bool is_interface_named;  ///< by the user
    };

    struct Caps {
        std::string kind;   ///< only links of one kind can talk
        std::string place;  ///< for messages
        std::string address;
        std::optional<Address> ip;  ///< if peers come by it
        std::size_t largest_message = SIZE_MAX;
        std::size_t largest_transfer = SIZE_MAX;
        std::size_t receive_buffers = 0;
        bool needs_local_memory = false;
        bool has_coherent_atomics = false;
    };

    enum class Posted : std::uint8_t { done, pending, retry };

    /// Where an atomic's Local has each value, which is as wide as the atomic.
    enum : std::size_t { operand_at = 0, expected_at = 8, previous_at = 16 };

    virtual ~Rail() = default;

    [[nodiscard]] const Caps& caps() const { return caps_; }

    /// Once, on the link that takes messages, with at most as many buffers as it has asked for.
    virtual void listen(std::span<const Local> buffers) = 0;

    /// Throws if the peer is out of reach.
    virtual std::unique_ptr<Peer> connect(int rank, const std::string& address) = 0;

    /// Whether a handshake that `connect` has begun is still under way, for a library that cannot close in one.
    [[nodiscard]] virtual bool is_connecting() const { return false; }

    virtual Posted send(Peer& peer, const Local& packet, OpContext& step) = 0;

    /// The packets that `progress` has taken in, oldest first. Each stays until `consume`.
    [[nodiscard]] const std::deque<RecvCompletion>& arrivals() const { return arrivals_; }
    void consume() {
        release(arrivals_.front());
        arrivals_.pop_front();
    }

    /// Throws std::bad_alloc if too much is registered, and mca::Declined for memory that cannot be.
    virtual std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) = 0;
    virtual std::unique_ptr<Window> attach(Peer& peer, utils::Bytes key) = 0;

    /// Each of these is done when it has taken effect, at the target too.
    virtual Posted put(Window& window, std::uint64_t offset, const Local& source, OpContext& step) = 0;
    virtual Posted get(Window& window, std::uint64_t offset, const Local& target, OpContext& step) = 0;
    virtual Posted atomic(Window& window, std::uint64_t offset, const tenon_atomic& atomic, const Local& values,
                          OpContext& step) = 0;

    /// From any thread.
    [[nodiscard]] virtual bool has_atomic(const tenon_atomic& atomic) const = 0;

    /// Returns true if it knows that it has had work.
    virtual bool progress() = 0;

    /// It turns readable after `arm` has returned true, when there is work for `progress`. -1 if there is none.
    [[nodiscard]] virtual int descriptor() const = 0;
    virtual bool arm() = 0;

    /// Once. Ends what is pending, as far as it would go on without `progress`. Only destructors follow.
    virtual void halt() noexcept = 0;

protected:
    virtual void release(const RecvCompletion& arrival) = 0;

    Caps caps_;
    std::deque<RecvCompletion> arrivals_;
};

}  // namespace tenon::network

/// What the half of a transport that is linked to its library exports. It throws if it cannot open the link.
extern "C" __attribute__((visibility("default"))) tenon::network::Rail* tenon_open_link(
    const tenon::network::Rail::Setup& setup);
