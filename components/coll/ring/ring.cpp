// Pipelined rings and chains. They take about P rounds, and in return no rank sends or receives a byte more than it
// must, each talks to the same two neighbours, and the scratch memory is a few segments.
#include "components/coll/ring/pipeline.hpp"
#include "components/common/coll_runner.hpp"
#include "utils/pages.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace tenon::ring {
namespace {

using utils::PolledCoroutine;

constexpr std::array parameters = {
    tenon_parameter{.name = "segment_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "128K",
                    .minimum = "1",
                    .maximum = "1G",
                    .help = "Bytes that move through the pipeline in one piece. Across a network, allreduce, "
                            "reduce_scatter and allgather take eight times this."},
};

constexpr std::size_t pieces_in(std::size_t size, std::size_t piece) { return (size + piece - 1) / piece; }

/// As subspan, but cut short at the end.
template <class Byte>
std::span<Byte> clip(std::span<Byte> whole, std::size_t offset, std::size_t size) {
    const std::span<Byte> rest = whole.subspan(std::min(offset, whole.size()));
    return rest.first(std::min(size, rest.size()));
}

class Coll : public common::CollRunner {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& /*shape*/) { return {.priority = 10}; }

    /// A ring outranks the logarithmic algorithms at sizes where bandwidth matters more than the number of rounds.
    static int priority_for(mca::Host /*host*/, const tenon_team_shape& shape, std::uint32_t operation,
                            std::size_t size) noexcept {
        const auto ranks = static_cast<std::size_t>(shape.ranks);
        const auto wins_above = [&](std::size_t limit) { return size > limit ? 40 : 10; };
        switch (operation) {
            case TENON_COLL_BROADCAST: return ranks == 2 ? 10 : wins_above(131072 * ranks);  // nothing to pipeline
            case TENON_COLL_ALLTOALL: return wins_above(1024);
            case TENON_COLL_GATHER:
            case TENON_COLL_SCATTER: return wins_above(16384);
            case TENON_COLL_ALLGATHER:
            case TENON_COLL_REDUCE_SCATTER: return wins_above(131072);
            default: return wins_above(131072 * ranks);
        }
    }

    Coll(mca::Host host, mca::Team team)
        : team_(team), usual_segment_(static_cast<std::size_t>(host.parameter("segment_size").integer)) {}

    bool start(mca::Call call) {
        call_ = call;
        return launch(begin());
    }

private:
    PolledCoroutine begin() {
        switch (call_->operation) {
            case TENON_COLL_BROADCAST: return chain(call_->root);
            case TENON_COLL_REDUCE: return chain(call_->root + 1);
            case TENON_COLL_ALLREDUCE: return allreduce();
            case TENON_COLL_REDUCE_SCATTER: return reduce_scatter();
            case TENON_COLL_GATHER: return gather();
            case TENON_COLL_SCATTER: return scatter();
            case TENON_COLL_ALLGATHER:
            case TENON_COLL_ALLGATHERV: return allgather();
            case TENON_COLL_ALLTOALL:
            case TENON_COLL_ALLTOALLV: return alltoall();
            default: return chain(0);
        }
    }

    /// The segment size for blocks of `block` bytes: a whole number of elements, and at least one.
    [[nodiscard]] std::size_t segment_for(std::size_t block, std::size_t times_usual = 1) const {
        const std::size_t element = call_->element_size;
        return std::max(element, utils::round_down(std::min(times_usual * usual_segment_, block), element));
    }

    template <class HopAt>
    PolledCoroutine run(std::size_t segment, std::size_t count, HopAt hop_at) {
        return run_pipeline(team_, call_,
                            scratch().take(call_->combine == nullptr ? 0 : pipeline_scratch_size(segment)), count,
                            hop_at);
    }

    /// Passes one block along all ranks, starting at rank `first`. It serves broadcast, reduce and the scans.
    PolledCoroutine chain(int first) {
        const std::size_t segment = segment_for(call_->size);
        const int position = team_.wrap(team_.rank() - first);
        return run(segment, pieces_in(call_->size, segment), [this, segment, position](std::size_t index) {
            const std::span<const std::byte> own = clip(call_.input(), index * segment, segment);
            const auto output = [&] { return &call_.output()[index * segment]; };
            Hop hop{
                .size = own.size(), .receives = position > 0, .sends = position < team_.size() - 1, .own = own.data()};
            if (call_->operation == TENON_COLL_EXCLUSIVE_SCAN) {
                if (hop.receives) hop.prefix = output();
            } else if (call_->operation != TENON_COLL_REDUCE || !hop.sends) {
                hop.result = output();
            }
            if (call_->operation == TENON_COLL_BROADCAST && hop.receives) hop.own = nullptr;
            return hop;
        });
    }

    /// Sends every block round the ring in `steps` steps. In step s a rank handles the block of rank `rank + lead - s`.
    /// `window` segments of each block complete all steps before the next ones start, so that they stay in the caches.
    /// Unlike a chain, a ring keeps all its links busy from the start, so on a network it does better with fewer,
    /// larger segments.
    template <class HopFor>
    PolledCoroutine run_ring(std::size_t longest_block, int steps, int lead, HopFor hop_for) {
        const std::size_t segment = segment_for(longest_block, team_.shape().mapped != 0 ? 1 : 8);
        const std::size_t segments = pieces_in(longest_block, segment);
        const std::size_t per_trip = window * static_cast<std::size_t>(steps);
        return run(segment, segments * static_cast<std::size_t>(steps), [=, this](std::size_t index) {
            const std::size_t first = index / per_trip * window;
            const std::size_t in_window = std::min(window, segments - first);
            const auto step = static_cast<int>(index % per_trip / in_window);
            const std::size_t offset = (first + index % per_trip % in_window) * segment;
            Hop hop = hop_for(step, team_.wrap(team_.rank() + lead - step), offset, segment);
            hop.receives = step > 0 && hop.size != 0;
            hop.sends = step < steps - 1 && hop.size != 0;
            return hop;
        });
    }

    PolledCoroutine allreduce() {
        const int ranks = team_.size();
        const std::size_t elements = call_->size / call_->element_size;
        const std::size_t block = pieces_in(elements, static_cast<std::size_t>(ranks)) * call_->element_size;
        return run_ring(block, 2 * ranks - 1, -1, [=, this](int step, int owner, std::size_t offset, std::size_t size) {
            const std::size_t start = static_cast<std::size_t>(owner) * block;
            const std::span<const std::byte> own = clip(clip(call_.input(), start, block), offset, size);
            const std::span<std::byte> result = clip(clip(call_.output(), start, block), offset, size);
            return Hop{.size = own.size(),
                       .own = step < ranks ? own.data() : nullptr,
                       .result = step >= ranks - 1 ? result.data() : nullptr};
        });
    }

    PolledCoroutine reduce_scatter() {
        return run_ring(call_->size, team_.size(), -1, [this](int, int owner, std::size_t offset, std::size_t size) {
            const std::span<const std::byte> own = clip(call_.input(owner), offset, size);
            return Hop{.size = own.size(),
                       .own = own.data(),
                       .result = owner == team_.rank() ? &call_.output()[offset] : nullptr};
        });
    }

    PolledCoroutine allgather() {
        std::size_t longest = 0;
        for (int rank = 0; rank < team_.size(); ++rank) longest = std::max(longest, call_.output(rank).size());
        mca::copy(call_.output(team_.rank()), call_.contribution(team_.rank()).data());
        return run_ring(longest, team_.size(), 0, [this](int, int owner, std::size_t offset, std::size_t size) {
            const std::span<std::byte> part = clip(call_.output(owner), offset, size);
            return Hop{.size = part.size(), .result = part.data()};
        });
    }

    // Gather, scatter and alltoall use no ring: every block is sent directly to its destination.

    PolledCoroutine gather() {
        if (team_.rank() != call_->root) team_.send(call_->root, call_.input());
        for (int rank = 0; team_.rank() == call_->root && rank < team_.size(); ++rank) {
            if (rank != call_->root) team_.receive(rank, call_.output(rank));
        }
        if (team_.rank() == call_->root) mca::copy(call_.output(call_->root), call_.input().data());
        co_await team_.all_transfers();
    }

    PolledCoroutine scatter() {
        if (team_.rank() != call_->root) team_.receive(call_->root, call_.output());
        for (int rank = 0; team_.rank() == call_->root && rank < team_.size(); ++rank) {
            if (rank != call_->root) team_.send(rank, call_.input(rank));
        }
        if (team_.rank() == call_->root) mca::copy(call_.output(), call_.input(call_->root).data());
        co_await team_.all_transfers();
    }

    PolledCoroutine alltoall() {
        std::array<mca::Transfer, window> arrivals;
        for (int distance = 1; distance < team_.size(); ++distance) {
            mca::Transfer& arrival = arrivals[static_cast<std::size_t>(distance) % window];
            co_await arrival;
            const int from = team_.wrap(team_.rank() - distance);
            const int to = team_.wrap(team_.rank() + distance);
            team_.send(to, call_.input(to));
            arrival = team_.receive(from, call_.output(from));
        }
        mca::copy(call_.output(team_.rank()), call_.input(team_.rank()).data());
        co_await team_.all_transfers();
    }

    mca::Team team_;
    std::size_t usual_segment_;
    mca::Call call_;
};

}  // namespace
}  // namespace tenon::ring

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::ring::Coll>({
    .name = "ring",
    .version = PACKAGE_VERSION,
    .description = "Pipelined rings and chains, which move the fewest bytes",
    .parameters = tenon::ring::parameters,
}))
