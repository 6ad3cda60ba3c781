// Collectives on one node: each rank reads what it needs straight from its peers' memory, once.
//
// A call whose data fits in a control slot takes one step: each rank copies its input into its slot, posts the slot,
// and reads the slots of its peers (ctrl_slots.hpp). Larger calls go to Bulk (bulk.hpp). Under `tenon mpi`, small calls
// whose data flows one way go to EagerRing (eager_ring.hpp).
#include "components/coll/direct/bulk.hpp"
#include "components/coll/direct/eager_ring.hpp"
#include "utils/spin_lock.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace tenon::direct {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "stage_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "128K",
                    .minimum = "4K",
                    .maximum = "1G",
                    .help = "Bytes of ordinary memory that a rank copies for its peers in one step. They should fit in "
                            "a core's own cache."},
    tenon_parameter{
        .name = "growth_delay",
        .type = TENON_PARAMETER_DURATION,
        .default_value = "250ms",
        .help = "Under `tenon mpi`, how long a rank that is far ahead in small one-way calls waits for the others, "
                "before it takes memory to go further."},
};

std::size_t stage_size(mca::Host host) { return static_cast<std::size_t>(host.parameter("stage_size").integer); }

/// A guest gets its bounce buffers with the team. If a call ran out of memory instead, other ranks might have left it
/// already, and could not repeat it through the MPI.
std::size_t reserved_size(mca::Host host, const tenon_team_shape& shape) {
    return Bulk::bounce_buffers_size(stage_size(host), shape.ranks);
}

class Coll {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& shape) {
        if (shape.mapped == 0) throw mca::Declined("the ranks do not all map each other's memory");
        const std::size_t for_guest = shape.guest != 0 ? EagerRing::shared_size + reserved_size(host, shape) : 0;
        return {.priority = 50, .shared_size = static_cast<std::uint32_t>(CtrlSlots::shared_size + for_guest)};
    }

    /// The last rank of a scan reads from all others, which does not scale.
    static int priority_for(mca::Host /*host*/, const tenon_team_shape& shape, std::uint32_t operation,
                            std::size_t size) noexcept {
        const bool is_scan = operation == TENON_COLL_INCLUSIVE_SCAN || operation == TENON_COLL_EXCLUSIVE_SCAN;
        return is_scan && shape.ranks > 8 && size > 4096 ? 20 : 50;
    }

    Coll(mca::Host host, mca::Team team)
        : rank_(team.rank()),
          ranks_(team.size()),
          polls_(team.shape().crowded != 0 ? 0 : 1000),
          slots_(team),
          reader_(team),
          bulk_(team, slots_, reader_, stage_size(host)) {
        if (team.shape().guest == 0) return;
        std::byte* const ring = team.shared() + CtrlSlots::shared_size;
        eager_.emplace(team, ring, reader_, std::chrono::nanoseconds(host.parameter("growth_delay").integer));
        bulk_.use_bounce_buffers({ring + EagerRing::shared_size, reserved_size(host, team.shape())});
    }

    [[gnu::flatten]] bool start(mca::Call call) {
        call_ = call;
        if (call->operation != TENON_COLL_ALLREDUCE || call->size > scalar_.size())
            return eager_ && eager_->suits(call) ? start_eager() : start_any();
        path_ = Path::scalar;
        const utils::Bytes input(static_cast<const std::byte*>(call->input), call->size);
        utils::copy_bytes(slots_.next().inline_data.data(), input);
        slots_.post(call->signature);
        utils::copy_bytes(scalar_.data(), input);
        // Pause before polling. A poll just before a peer posts takes the slot's cache line from that peer, which must
        // then fetch it again.
        utils::relax();
        return poll_and_read(1);
    }

    bool test() {
        if (path_ < Path::bulk) return poll_and_read(1);
        return path_ == Path::bulk ? coroutine_.test() : test_eager(1);
    }
    [[gnu::flatten]] bool wait() {
        if (path_ < Path::bulk) return poll_and_read(polls_);
        return path_ == Path::bulk ? slots_.test(polls_) && coroutine_.test() : test_eager(polls_);
    }

private:
    /// Where the data of the current call is. An allreduce of up to 16 bytes is the commonest call, so it has a fast
    /// path of its own, `scalar`.
    enum class Path : std::uint8_t { scalar, inline_data, payload, bulk, eager };

    [[gnu::noinline, gnu::flatten]] bool start_eager() {
        path_ = Path::eager;
        return eager_->start(call_);
    }
    [[gnu::noinline, gnu::flatten]] bool test_eager(int polls) { return eager_->test(polls); }

    [[gnu::noinline]] bool start_any() {
        const std::size_t block = longest_block();
        const std::size_t size =
            has_block_per_rank(call_->operation) ? block * static_cast<std::size_t>(ranks_) : block;
        if (size > sizeof CtrlSlots::Slot::payload || call_->operation == TENON_COLL_ALLTOALLV) {
            path_ = Path::bulk;
            coroutine_ = bulk_.run(call_, block, contributes());
            return test();
        }
        // The inline data is aligned only to 16 bytes, which may be too little for elements of 32.
        path_ = size <= sizeof CtrlSlots::Slot::inline_data && call_->element_size % 32 != 0 ? Path::inline_data
                                                                                             : Path::payload;
        filled_ = contributes() ? size : 0;
        if (filled_ != 0) fill_slot();
        slots_.post(call_->signature,
                    path_ == Path::payload ? offsetof(CtrlSlots::Slot, payload) + block_offset(rank_) : 0);
        utils::relax();  // as in `start`
        return test();
    }

    void fill_slot() {
        std::byte* const data =
            path_ == Path::inline_data ? slots_.next().inline_data.data() : slots_.next().payload.data();
        if (!has_block_per_rank(call_->operation)) return utils::copy_bytes(data, call_.contribution(rank_));
        // A rank reads its own block from its input.
        utils::copy_bytes(data, call_.input(0, rank_));
        utils::copy_bytes(data + block_offset(rank_ + 1), call_.input(rank_ + 1, ranks_ - rank_ - 1));
    }

    /// Where the data for that rank starts, in any rank's input.
    [[nodiscard]] std::size_t block_offset(int rank) const {
        return has_block_per_rank(call_->operation) ? static_cast<std::size_t>(rank) * call_->size : 0;
    }

    bool poll_and_read(int polls) {
        if (!slots_.test(polls)) return false;
        slots_.prepare_next();
        path_ == Path::scalar ? fold_scalars() : read_any();
        return true;
    }

    // A rank never reads its own slot, because on some CPUs a peer's read has removed that line from this CPU's cache.
    void fold_scalars() const {
        const auto source = [this](int rank) {
            return rank == rank_ ? scalar_.data() : slots_.of(rank).inline_data.data();
        };
        const std::span<std::byte> result(static_cast<std::byte*>(call_->output), call_->size);
        call_.combine(result, source(0), source(1));
        for (int rank = 2; rank < ranks_; ++rank) call_.combine(result, result.data(), source(rank));
    }

    [[gnu::noinline, gnu::flatten]] void read_any() {
        // The next call is likely to be like this one.
        if (path_ == Path::payload) utils::prefetch_for_writing(std::span(slots_.next().payload).first(filled_));
        const std::size_t offset = block_offset(rank_);
        reader_.read(call_, {0, sizeof CtrlSlots::Slot::payload}, [&](int rank) {
            if (rank == rank_) return static_cast<const std::byte*>(call_->input) + offset;
            const CtrlSlots::Slot& slot = slots_.of(rank);
            return (path_ == Path::inline_data ? slot.inline_data.data() : slot.payload.data()) + offset;
        });
    }

    [[nodiscard]] std::size_t longest_block() const {
        if (call_->output_offsets == nullptr) return call_->size;
        std::size_t longest = 0;
        for (int rank = 0; rank < ranks_; ++rank) longest = std::max(longest, call_.output(rank).size());
        return longest;
    }

    /// Whether any other rank reads this one's input.
    [[nodiscard]] bool contributes() const {
        switch (call_->operation) {
            case TENON_COLL_BROADCAST:
            case TENON_COLL_SCATTER: return rank_ == call_->root;
            case TENON_COLL_REDUCE:
            case TENON_COLL_GATHER: return rank_ != call_->root;
            case TENON_COLL_INCLUSIVE_SCAN:
            case TENON_COLL_EXCLUSIVE_SCAN: return rank_ != ranks_ - 1;
            default: return true;
        }
    }

    int rank_;
    int ranks_;
    int polls_;  // how often `wait` polls before it returns
    mca::Call call_;
    Path path_ = Path::scalar;
    std::size_t filled_ = 0;                          // the bytes of the slot that this rank's input spans
    alignas(16) std::array<std::byte, 16> scalar_{};  // a copy of the input, which the result may overwrite
    CtrlSlots slots_;
    Reader reader_;
    Bulk bulk_;
    std::optional<EagerRing> eager_;
    utils::PolledCoroutine coroutine_;
};

}  // namespace
}  // namespace tenon::direct

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::direct::Coll>({
    .name = "direct",
    .version = PACKAGE_VERSION,
    .description = "On one node, each rank reads its peers' buffers once",
    .parameters = tenon::direct::parameters,
}))
