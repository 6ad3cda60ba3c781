#pragma once

#include "components/transport/tcp/connector.hpp"
#include "components/transport/tcp/peer.hpp"
#include "components/transport/tcp/poller.hpp"
#include "components/transport/tcp/system_calls.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <span>
#include <utility>

namespace tenon::tcp {

/// Turns operations into frames. The calling thread writes what the socket takes, and the polling thread the rest. Any
/// thread may call it. The results are those of transport.h.
///
/// An operation on a link that has broken never completes, and a message is dropped. The failure has been recorded by
/// then, and ends the job unless that is ending anyway.
class Sender {
public:
    Sender(PeerTable& peers, Poller& poller, Connector& connector)
        : peers_(peers), poller_(poller), connector_(connector) {}

    // Joining a small message to its header here costs less than a second iovec does in the kernel.
    bool send(Peer& peer, std::uint64_t tag, utils::Bytes message) {
        Link& link = use(peer.links.front());
        const FrameHeader header{.message_size = static_cast<std::uint32_t>(message.size()), .word = tag};
        std::array<std::byte, 1024> frame;
        const std::size_t size = FrameHeader::short_size + message.size();
        const std::scoped_lock lock(peer.lock);
        if (!link.can_write || !link.queue.empty() || size > frame.size() || is_halted()) [[unlikely]]
            return send_in_parts(link, header, message);
        std::memcpy(frame.data(), &header, FrameHeader::short_size);
        utils::copy_bytes(frame.data() + FrameHeader::short_size, message);
        const ssize_t count = send_bytes(link.socket.descriptor(), std::span(frame).first(size));
        if (std::cmp_not_equal(count, size)) [[unlikely]]
            keep_rest(link, header, message, count);
        return true;
    }

    tenon_status send_data(Peer& peer, const tenon_message* announcement, std::uint64_t id, utils::Bytes data,
                           tenon_completion& completion);
    void cancel(Peer& peer, const tenon_completion& completion);

    tenon_status put(Peer& peer, std::uint64_t key, std::uint64_t offset, utils::Bytes source,
                     tenon_completion& completion);
    tenon_status get(Peer& peer, std::uint64_t key, std::uint64_t offset, std::span<std::byte> target,
                     tenon_completion& completion);
    tenon_status flush(Peer* peer_or_all, tenon_completion& completion);

    // For the polling thread, on an open link:
    void answer_get(Link& link, std::shared_ptr<Region> region, std::span<std::byte> part, std::uint64_t id);
    void answer_flush(Link& link);
    static void on_flushed(Link& link);

    /// Writes more of the queue. Returns false if another thread has the peer's lock.
    bool on_room(Link& link);

    /// The polling thread must not be at work. Once it returns, no other thread is, and no operation begins.
    void halt(bool keeps_frames);
    [[nodiscard]] bool is_halted() const { return is_halted_.load(std::memory_order_relaxed); }

private:
    Link& use(Link& link) {
        if (link.is(Link::State::unused) && !is_halted()) [[unlikely]]
            connector_.connect(link);
        return link;
    }

    /// Divides `size` bytes among the links, and calls `add(link, offset, length, shared_completion)` for each stripe,
    /// under the peer's lock. Returns TENON_PENDING, or TENON_RETRY after `halt`.
    template <class Add>
    tenon_status stripe(Peer& peer, std::size_t size, tenon_completion& completion, Add add);

    // The caller holds the peer's lock:
    bool send_in_parts(Link& link, const FrameHeader& header, utils::Bytes message);
    void keep_rest(Link& link, const FrameHeader& header, utils::Bytes message, ssize_t written);
    void write(Link& link);
    void start_writing(Link& link);
    void stop_writing(Link& link);

    PeerTable& peers_;
    Poller& poller_;
    Connector& connector_;
    std::atomic<bool> is_halted_ = false;  // `halt` sets it and then takes each peer's lock
};

}  // namespace tenon::tcp
