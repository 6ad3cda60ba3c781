#pragma once

#include "components/transport/shm/message_ring.hpp"

#include <tenon/mca/transport.h>
#include <tenon/mca/adapter.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tenon::shm {

/// The node's message rings: one for each ordered pair of ranks, which costs memory only once its writer opens it.
/// A writer announces its ring in the reader's list, so a reader polls only the rings that exist.
class Rings {
public:
    Rings(mca::Host host, std::size_t capacity);

    [[nodiscard]] std::size_t largest_message() const { return RingLayout::largest_message(capacity_); }

    /// Once for each reader.
    RingWriter open_to(int reader);

    /// Takes the rings in turn, so that no writer starves another.
    bool receive(tenon_message& message) {
        for (std::size_t looked = 0; looked < inlets_.size(); ++looked) {
            if (++current_ >= inlets_.size()) current_ = 0;
            const RecvRing& inlet = inlets_[current_];
            if (!inlet.ring.has_message()) continue;
            const utils::Bytes payload = inlet.ring.payload();
            message = {.source = inlet.rank, .tag = inlet.ring.tag(), .data = payload.data(), .size = payload.size()};
            return true;
        }
        return next_announcement().load(std::memory_order_acquire) != 0 && adopt_announced(message);
    }

    void consume() {
        RecvRing& inlet = inlets_[current_];
        if (inlet.ring.pop()) host_.wake(inlet.rank);
    }

private:
    using Word = std::atomic<std::uint32_t>;

    struct RecvRing {
        RingReader ring;
        int rank;
    };

    /// A reader's list. Word 0 hands out places to writers. Each then stores its rank plus one in its place, with a
    /// release that follows the ring's commit. A last word stays zero.
    [[nodiscard]] Word* list_of(int local_rank) const;
    [[nodiscard]] Word& next_announcement() const { return own_list_[1 + inlets_.size()]; }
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
    std::vector<RecvRing> inlets_;
    std::size_t current_ = 0;
};

}  // namespace tenon::shm
