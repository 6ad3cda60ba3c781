#include "components/transport/shm/rings.hpp"

#include <algorithm>
#include <bit>

namespace tenon::shm {
namespace {

constexpr std::chrono::milliseconds review_interval{1};
constexpr std::size_t bits_per_word = 64;

}  // namespace

Rings::Rings(mca::Host host, std::size_t capacity, std::chrono::seconds shortage_timeout)
    : host_(host),
      capacity_(capacity),
      shortage_timeout_(shortage_timeout),
      local_rank_(static_cast<std::size_t>(host.job().local_rank)),
      local_ranks_(static_cast<std::size_t>(host.job().local_ranks)),
      bitmap_words_((local_ranks_ + bits_per_word - 1) / bits_per_word),
      announcements_stride_(utils::round_up(sizeof(Header) + bitmap_words_ * sizeof(Word), utils::false_sharing_size)),
      ring_stride_(utils::round_up(RingLayout::footprint(capacity), utils::page_size())),
      announcements_(host.map_node_memory("announcements", local_ranks_ * announcements_stride_)),
      rings_(host.map_node_memory("rings", local_ranks_ * local_ranks_ * ring_stride_)),
      own_header_(&header_of(local_rank_)),
      prefetchers_(local_ranks_),
      by_writer_(local_ranks_) {
    host.commit_node_memory(own_header_, announcements_stride_);
    own_header_->rank = host.job().rank;
    polled_.reserve(local_ranks_);
}

Rings::Header& Rings::header_of(std::size_t local_rank) const {
    return *reinterpret_cast<Header*>(announcements_ + local_rank * announcements_stride_);
}

std::span<Rings::Word> Rings::bitmap_of(std::size_t local_rank) const {
    return {reinterpret_cast<Word*>(&header_of(local_rank) + 1), bitmap_words_};
}

std::byte* Rings::ring_between(std::size_t local_writer, std::size_t local_reader) const {
    return rings_ + (local_reader * local_ranks_ + local_writer) * ring_stride_;
}

Rings::SendRing Rings::open_to(int reader) {
    const auto commit = [this, deadline = Clock::time_point::max()](std::span<std::byte> range) mutable {
        try {
            host_.commit_node_memory(range.data(), range.size());
        } catch (const mca::HostFailure&) {
            deadline = std::min(deadline, Clock::now() + shortage_timeout_);
            if (Clock::now() >= deadline) throw;
            return false;
        }
        deadline = Clock::time_point::max();
        return true;
    };
    const auto local_reader = static_cast<std::size_t>(host_.local_rank_of(reader));
    return {{ring_between(local_rank_, local_reader), capacity_, commit}, reader, &prefetchers_[local_reader]};
}

void Rings::announce_to(int reader) const {
    const auto local_reader = static_cast<std::size_t>(host_.local_rank_of(reader));
    const std::uint64_t bit = std::uint64_t{1} << local_rank_ % bits_per_word;
    bitmap_of(local_reader)[local_rank_ / bits_per_word].fetch_or(bit, std::memory_order_release);
    header_of(local_reader).has_announcements.exchange(true, std::memory_order_release);
}

void Rings::take_announcements() {
    own_header_->has_announcements.exchange(false, std::memory_order_acquire);
    std::size_t first = 0;
    for (Word& word : bitmap_of(local_rank_)) {
        for (std::uint64_t bits = word.exchange(0, std::memory_order_acquire); bits != 0; bits &= bits - 1)
            mark_used(ring_from(first + static_cast<std::size_t>(std::countr_zero(bits))));
        first += bits_per_word;
    }
}

Rings::RecvRing& Rings::ring_from(std::size_t local_writer) {
    RecvRing*& incoming = by_writer_.at(local_writer);
    if (incoming == nullptr) {
        incoming = &opened_.emplace_back(RecvRing{{ring_between(local_writer, local_rank_), capacity_},
                                                  header_of(local_writer).rank,
                                                  &prefetchers_[local_writer]});
        has_many_rings_ = opened_.size() > few_rings;
    }
    return *incoming;
}

void Rings::mark_used(RecvRing& incoming) {
    if (incoming.state == State::dropped) polled_.push_back(&incoming);
    incoming.state = State::used;
}

void Rings::review_if_due() {
    if (Clock::now() < next_review_) return;
    for (RecvRing* incoming : polled_) {
        if (incoming->state == State::used || incoming->ring.has_message()) {
            incoming->state = State::silent;
        } else if (incoming->state == State::silent) {
            incoming->ring.request_announcement();
            incoming->state = State::requested;
        } else {
            incoming->state = State::dropped;
        }
    }
    std::erase_if(polled_, [](const RecvRing* incoming) { return incoming->state == State::dropped; });
    if (RecvRing& one = opened_[reviews_++ % opened_.size()]; one.ring.has_message()) mark_used(one);
    next_review_ = Clock::now() + review_interval;  // counted from the requests, however long this has taken
}

}  // namespace tenon::shm
