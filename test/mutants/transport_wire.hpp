// How the mutant transport's packets travel: through a ring in node memory for each pair of ranks. A rank that sleeps
// is woken by a datagram.
#pragma once

#include "test/mutants/bug.hpp"

#include <tenon/mca/transport.hpp>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>

namespace tenon::test {

inline constexpr std::size_t largest_payload = 8192;

///   message                    an ordinary message, or an announcement
///   put                        a piece of a put
///   get    -> reply...         the reply carries the data
///   atomic -> reply            the reply carries the old value, if that is wanted
///   flush  -> reply            a ring is in order, so all before it has taken effect
///   data                       a piece of what `send_data` sends
struct Header {
    enum Type : std::uint8_t { message, put, get, atomic, flush, reply, data };

    Type type;
    std::uint64_t tag = 0;         // or the id of data, or the type that a reply answers
    std::byte* address = nullptr;  // at the packet's receiver
    std::size_t total = 0;         // the size of all pieces, or of what a get asks for
    tenon_atomic operation = {};
    bool is_announced = false;
    std::size_t offset = 0;  // of this piece
    std::size_t size = 0;
};

struct Packet {
    [[nodiscard]] bool is_last() const { return header.offset + header.size == header.total; }

    Header header;
    std::array<std::byte, largest_payload> payload;
};

/// One thread at a time may call it.
class Wire {
public:
    explicit Wire(mca::Host host)
        : host_(host),
          rank_(host.job().rank),
          ranks_(static_cast<std::size_t>(host.job().ranks)),
          rings_(map<Ring>("rings", ranks_ * ranks_)),
          sleepers_(map<Sleeper>("sleepers", ranks_)),
          socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
        Sleeper& own = sleepers_[rank_];
        own.address.sun_family = AF_UNIX;
        own.length = sizeof own.address;
        auto* const address = reinterpret_cast<sockaddr*>(&own.address);
        // Without a name, `bind` chooses one.
        if (::bind(socket_, address, sizeof own.address.sun_family) != 0 ||
            ::getsockname(socket_, address, &own.length) != 0) {
            ::close(socket_);
            throw mca::Declined("there is no socket");
        }
    }
    Wire(const Wire&) = delete;
    Wire& operator=(const Wire&) = delete;
    ~Wire() {
        if (!has_bug("close_leaks_socket")) ::close(socket_);
    }

    [[nodiscard]] bool has_room(int peer) const {
        const Ring& ring = between(rank_, peer);
        if (has_bug("counter_wraps")) return ring.written < static_cast<std::uint16_t>(ring.read) + Ring::capacity;
        return ring.written - ring.read < Ring::capacity;
    }

    /// Needs `has_room`.
    void write(int peer, const Header& header, std::span<const std::byte> payload) {
        Ring& ring = between(rank_, peer);
        Packet& packet = ring.packets.at(ring.written % Ring::capacity);
        packet.header = header;
        packet.header.size = payload.size();
        std::ranges::copy(payload, packet.payload.begin());
        ++ring.written;
        if (header.type == Header::message || !has_bug("only_messages_wake")) notify(peer);
    }

    /// Returns the next packet from `peer`, or null.
    [[nodiscard]] const Packet* peek(int peer) const {
        const Ring& ring = between(peer, rank_);
        return ring.read == ring.written ? nullptr : &ring.packets.at(ring.read % Ring::capacity);
    }

    void release(int peer) {
        ++between(peer, rank_).read;
        if (!has_bug("room_does_not_wake")) notify(peer);
    }

    /// Asks for a datagram at the next packet, or when there is room. Look for work afterwards.
    int arm() {
        for (char byte = 0; !has_bug("descriptor_stays_readable") && ::recv(socket_, &byte, 1, 0) > 0;) {
        }
        sleepers_[rank_].is_armed = true;
        return socket_;
    }

    [[nodiscard]] mca::Host host() const { return host_; }

private:
    struct Ring {
        static constexpr std::uint64_t capacity = 32;

        std::atomic<std::uint64_t> written;  // by the sender
        std::atomic<std::uint64_t> read;     // by the receiver
        std::array<Packet, capacity> packets;
    };

    struct Sleeper {
        std::atomic<bool> is_armed;
        sockaddr_un address;
        socklen_t length;
    };

    template <class T>
    T* map(const char* name, std::size_t count) {
        std::byte* const memory = host_.map_node_memory(name, count * sizeof(T));
        host_.commit_node_memory(memory, count * sizeof(T));
        return reinterpret_cast<T*>(memory);
    }

    [[nodiscard]] Ring& between(int sender, int receiver) const {
        return rings_[static_cast<std::size_t>(sender) * ranks_ + static_cast<std::size_t>(receiver)];
    }

    void notify(int peer) const {
        if (!has_bug("never_wakes")) host_.wake(peer);
        Sleeper& sleeper = sleepers_[peer];
        if (sleeper.is_armed && sleeper.is_armed.exchange(false))
            ::sendto(socket_, "", 1, 0, reinterpret_cast<const sockaddr*>(&sleeper.address), sleeper.length);
    }

    mca::Host host_;
    int rank_;
    std::size_t ranks_;
    Ring* rings_;
    Sleeper* sleepers_;
    int socket_;
};

}  // namespace tenon::test
