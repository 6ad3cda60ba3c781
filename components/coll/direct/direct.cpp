// Collectives on one node: each rank reads what it needs straight from its peers' memory, once. A call whose data fits
// in a note takes one step, in which the data travels with the news that it is there.
#include "components/coll/direct/bulk.hpp"
#include "utils/spin_lock.hpp"

#include <array>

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
};

class Coll {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        if (shape.mapped == 0) throw mca::Declined("the ranks do not all map each other's memory");
        return {.priority = 50, .shared_size = CtrlSlots::shared_size};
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
          looks_(team.shape().crowded != 0 ? 0 : 1000),
          notes_(team),
          reader_(team),
          bulk_(team, notes_, reader_, static_cast<std::size_t>(host.parameter("stage_size").integer)) {}

    [[gnu::flatten]] bool start(mca::Call call) {
        call_ = call;
        if (call->operation != TENON_COLL_ALLREDUCE || call->size > scalar_.size()) return start_any();
        way_ = Way::scalar;
        const utils::Bytes input(static_cast<const std::byte*>(call->input), call->size);
        utils::copy_bytes(notes_.next().brief.data(), input);
        notes_.post(call->signature);
        utils::copy_bytes(scalar_.data(), input);
        utils::relax();  // a look that comes just before a peer posts takes its line away, and costs it a second trip
        return read_notes_within(1);
    }

    bool test() { return way_ == Way::bulk ? routine_.test() : read_notes_within(1); }
    [[gnu::flatten]] bool wait() {
        return way_ == Way::bulk ? notes_.test(looks_) && routine_.test() : read_notes_within(looks_);
    }

private:
    /// Where the data is. A scalar allreduce is the commonest call, so it has a short way of its own.
    enum class Way : std::uint8_t { scalar, brief, text, bulk };

    [[gnu::noinline]] bool start_any() {
        const std::size_t block = longest_block();
        const bool has_blocks = is_addressed(call_->operation);
        const std::size_t size = has_blocks ? block * static_cast<std::size_t>(ranks_) : block;
        if (size > sizeof CtrlSlots::Note::text || call_->operation == TENON_COLL_ALLTOALLV) {
            way_ = Way::bulk;
            routine_ = bulk_.run(call_, block, contributes());
            return test();
        }
        // The brief is aligned only to 16.
        way_ = size <= sizeof CtrlSlots::Note::brief && call_->element_size % 32 != 0 ? Way::brief : Way::text;
        if (contributes()) {
            utils::copy_bytes(way_ == Way::brief ? notes_.next().brief.data() : notes_.next().text.data(),
                              has_blocks ? call_.input(0, ranks_) : call_.contribution(rank_));
        }
        notes_.post(call_->signature);
        return test();
    }

    bool read_notes_within(int looks) {
        if (!notes_.test(looks)) return false;
        notes_.prepare_next();
        way_ == Way::scalar ? fold_scalars() : read_any();
        return true;
    }

    // A rank never reads its own note: on some CPUs a peer's read takes the cache line away.
    void fold_scalars() const {
        const auto source = [this](int rank) { return rank == rank_ ? scalar_.data() : notes_.of(rank).brief.data(); };
        const std::span<std::byte> result(static_cast<std::byte*>(call_->output), call_->size);
        call_.combine(result, source(0), source(1));
        for (int rank = 2; rank < ranks_; ++rank) call_.combine(result, result.data(), source(rank));
    }

    [[gnu::noinline, gnu::flatten]] void read_any() {
        const std::size_t offset = is_addressed(call_->operation) ? static_cast<std::size_t>(rank_) * call_->size : 0;
        reader_.read(call_, {0, sizeof CtrlSlots::Note::text}, [&](int rank) {
            if (rank == rank_) return static_cast<const std::byte*>(call_->input) + offset;
            const CtrlSlots::Note& note = notes_.of(rank);
            return (way_ == Way::brief ? note.brief.data() : note.text.data()) + offset;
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
    int looks_;
    mca::Call call_;
    Way way_ = Way::scalar;
    alignas(16) std::array<std::byte, 16> scalar_{};  // this rank's, since the result may overwrite its input
    CtrlSlots notes_;
    Reader reader_;
    Bulk bulk_;
    utils::PolledCoroutine routine_;
};

}  // namespace
}  // namespace tenon::direct

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::direct::Coll>({
    .name = "direct",
    .version = PACKAGE_VERSION,
    .description = "On one node, each rank reads its peers' buffers once",
    .parameters = tenon::direct::parameters,
}))
