#pragma once

#include "tools/check/transport/pattern.hpp"
#include "tools/check/transport/window.hpp"

#include <atomic>
#include <optional>
#include <set>

namespace tenon::check::bare {

/// Sends each peer a numbered series of messages, and fails the case if a message that arrives is not the next of its
/// sender's series. All ranks construct it at the same point, and it takes all messages while it lives.
class MessageStream {
public:
    struct Shape {
        std::size_t size;
        std::optional<std::uint64_t> tag = {};  ///< pseudo-random if absent, as is the data
        std::optional<Pattern> data = {};
    };
    using Plan = std::function<Shape(std::uint64_t number)>;

    MessageStream(BareTransport& transport, Plan plan);
    MessageStream(BareTransport& transport, std::size_t size)
        : MessageStream(transport, [size](std::uint64_t /*number*/) { return Shape{size}; }) {}
    MessageStream(const MessageStream&) = delete;
    MessageStream& operator=(const MessageStream&) = delete;
    ~MessageStream() { transport_.on_message = nullptr; }

    /// Gives the next message for `peer` to `deliver`, and overwrites its data afterwards. One thread at a time for
    /// each peer.
    void send_by(int peer, const std::function<void(const tenon_message&)>& deliver);

    /// Polls until `send` has accepted the next message.
    void send(int peer);

    /// Calls `send` once. A message that is refused keeps its number, so the receiver must `skip` it.
    bool offer(int peer);
    void skip(int source, std::uint64_t number) { state_of(source).skipped.insert(number); }

    /// Fails the case unless this is the next message of its sender.
    void verify(const tenon_message& message);

    /// Whether the source's first `count` messages have arrived or been skipped. `await` polls until they have.
    bool has_received(int source, std::uint64_t count);
    void await(int source, std::uint64_t count);

    /// Called for each message, before `consume`.
    std::function<void(int source, std::uint64_t number)> on_arrival;

private:
    struct Peer {
        std::uint64_t sent = 0;
        std::optional<FencedPages> buffer;
        std::atomic<std::uint64_t> received = 0;
        std::set<std::uint64_t> skipped;
    };

    Peer& state_of(int rank) { return peers_[static_cast<std::size_t>(rank)]; }
    [[nodiscard]] Shape shape_of(int source, int target, std::uint64_t number) const;
    bool try_send(int peer, const tenon_message& message);

    BareTransport& transport_;
    const Plan plan_;
    const std::uint64_t serial_;
    std::vector<Peer> peers_;
};

/// Collective. Exchanges a message with each rank at `distances()`, so that their connections exist.
void greet_peers(BareTransport& transport);

/// The transport's largest message, or `most` if that is less.
inline std::size_t largest_message(BareTransport& transport, std::size_t most) {
    return std::min(transport->traits().largest_message, most);
}

}  // namespace tenon::check::bare
