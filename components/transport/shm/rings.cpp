#include "components/transport/shm/rings.hpp"

namespace tenon::shm {

Rings::Rings(mca::Host host, std::size_t capacity)
    : host_(host),
      capacity_(capacity),
      local_ranks_(static_cast<std::size_t>(host.job().local_ranks)),
      list_stride_(utils::round_up((local_ranks_ + 2) * sizeof(Word), utils::false_sharing_size)),
      ring_stride_(utils::round_up(RingLayout::footprint(capacity), utils::page_size())),
      lists_(host.map_node_memory("lists", local_ranks_ * list_stride_)),
      rings_(host.map_node_memory("rings", local_ranks_ * local_ranks_ * ring_stride_)),
      own_list_(list_of(host.job().local_rank)) {
    host.commit_node_memory(own_list_, list_stride_);
}

Rings::Word* Rings::list_of(int local_rank) const {
    return reinterpret_cast<Word*>(lists_ + static_cast<std::size_t>(local_rank) * list_stride_);
}

std::byte* Rings::ring_between(int local_writer, int local_reader) const {
    const std::size_t pair =
        static_cast<std::size_t>(local_reader) * local_ranks_ + static_cast<std::size_t>(local_writer);
    return rings_ + pair * ring_stride_;
}

RingWriter Rings::open_to(int reader) {
    const int local_reader = host_.local_rank_of(reader);
    std::byte* ring = ring_between(host_.job().local_rank, local_reader);
    host_.commit_node_memory(ring, ring_stride_);

    Word* list = list_of(local_reader);
    const std::uint32_t index = list[0].fetch_add(1, std::memory_order_relaxed);
    list[1 + index].store(static_cast<std::uint32_t>(host_.job().rank) + 1, std::memory_order_release);
    return {ring, capacity_};
}

bool Rings::adopt_announced(tenon_message& message) {
    const int writer = static_cast<int>(next_announcement().load(std::memory_order_relaxed)) - 1;
    recv_rings_.push_back({{ring_between(host_.local_rank_of(writer), host_.job().local_rank), capacity_}, writer});
    return receive(message);
}

}  // namespace tenon::shm
