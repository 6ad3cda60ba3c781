#pragma once

#include "components/transport/shm/message_ring.hpp"

#include <tenon/mca/transport.h>
#include <tenon/mca/adapter.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::shm {

/// The node's message rings, one for each ordered pair of ranks. A ring uses memory only once its writer opens it. The
/// writer then announces the ring in the reader's list, so a reader polls only the rings that are in use.
class Rings {
public:
    Rings(mca::Host host, std::size_t capacity);

    [[nodiscard]] std::size_t largest_message() const { return RingLayout::largest_message(capacity_); }

    /// Opens the ring from this rank to `reader`. Call it at most once for each reader.
    RingWriter open_to(int reader);

    /// Polls the rings round-robin, so that no writer starves another.
    bool receive(tenon_message& message) {
        for (std::size_t polled = 0; polled < recv_rings_.size(); ++polled) {
            if (++current_ >= recv_rings_.size()) current_ = 0;
            const RecvRing& incoming = recv_rings_[current_];
            if (!incoming.ring.has_message()) continue;
            const utils::Bytes payload = incoming.ring.payload();
            message = {
                .source = incoming.rank, .tag = incoming.ring.tag(), .data = payload.data(), .size = payload.size()};
            return true;
        }
        return next_announcement().load(std::memory_order_acquire) != 0 && adopt_announced(message);
    }

    void consume() {
        RecvRing& incoming = recv_rings_[current_];
        if (incoming.ring.pop()) host_.wake(incoming.rank);
    }

private:
    using Word = std::atomic<std::uint32_t>;

    struct RecvRing {
        RingReader ring;
        int rank;
    };

    /// A reader's list of announcements. Word 0 is a counter from which each writer takes an index. The writer then
    /// stores its rank plus one at that index, with a release that publishes the ring's committed memory. A final word
    /// stays zero, so the reader can always poll the word after the last announcement.
    [[nodiscard]] Word* list_of(int local_rank) const;
    [[nodiscard]] Word& next_announcement() const { return own_list_[1 + recv_rings_.size()]; }
    [[nodiscard]] std::byte* ring_between(int local_writer, int local_reader) const;
    bool adopt_announced(tenon_message& message);

    mca::Host host_;
    std::size_t capacity_;
    std::size_t local_ranks_;
    std::size_t list_stride_;
    std::size_t ring_stride_;
    std::byte* lists_;
    std::byte* rings_;
    Word* own_list_;
    std::vector<RecvRing> recv_rings_;
    std::size_t current_ = 0;
};

}  // namespace tenon::shm
