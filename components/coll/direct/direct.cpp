// Collectives on one node: each rank reads what it needs straight from its peers' memory, once. A call whose data fits
// in a note takes one step, in which the data travels with the news that it is there.
#include "components/coll/direct/bulk.hpp"

#include <array>

namespace tenon::direct {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "stage_size",
                    .type = TENON_PARAMETER_SIZE,
                    .flags = TENON_PARAMETER_UNIFORM,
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
        return {.priority = 50, .shared_size = Notes::shared_size};
    }

    /// The last rank of a scan reads from all others, which does not scale.
    static int rate(const tenon_team_shape& shape, std::uint32_t operation, std::size_t size) noexcept {
        const bool is_scan = operation == TENON_COLL_INCLUSIVE_SCAN || operation == TENON_COLL_EXCLUSIVE_SCAN;
        return is_scan && shape.ranks > 8 && size > 4096 ? 20 : 50;
    }

    Coll(mca::Host host, mca::Team team)
        : rank_(team.rank()),
          ranks_(team.size()),
          notes_(team),
          reader_(team),
          bulk_(team, notes_, reader_, static_cast<std::size_t>(host.parameter("stage_size").integer)) {}

    [[gnu::flatten]] bool start(mca::Call call) {
        call_ = call;
        const std::size_t block = longest_block();
        const std::size_t size = is_addressed(call->operation) ? block * static_cast<std::size_t>(ranks_) : block;
        is_in_note_ = size <= sizeof Notes::Note::text && call->operation != TENON_COLL_ALLTOALLV;
        if (!is_in_note_) return start_bulk(block);

        is_brief_ = size <= sizeof Notes::Note::brief && call->element_size % 32 != 0;  // it is aligned to 16
        if (contributes()) {
            utils::copy_bytes(is_brief_ ? notes_.next().brief.data() : notes_.next().text.data(),
                              is_addressed(call->operation) ? call.input(0, ranks_) : call.contribution(rank_));
        }
        notes_.post(call->signature);
        return test();
    }

    bool test() {
        if (!is_in_note_) return routine_.test();
        if (!notes_.test()) return false;
        read_notes();
        return true;
    }

private:
    [[gnu::noinline]] bool start_bulk(std::size_t block) {
        routine_ = bulk_.run(call_, block, contributes());
        return routine_.test();
    }

    void read_notes() {
        const std::size_t offset = is_addressed(call_->operation) ? static_cast<std::size_t>(rank_) * call_->size : 0;
        reader_.read(call_, {0, sizeof Notes::Note::text}, [&](int rank) {
            if (rank == rank_) return static_cast<const std::byte*>(call_->input) + offset;
            const Notes::Note& note = notes_.of(rank);
            return (is_brief_ ? note.brief.data() : note.text.data()) + offset;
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
    mca::Call call_;
    bool is_in_note_ = false;
    bool is_brief_ = false;
    Notes notes_;
    Reader reader_;
    Bulk bulk_;
    utils::Routine routine_;
};

}  // namespace
}  // namespace tenon::direct

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::direct::Coll>({
    .name = "direct",
    .version = PACKAGE_VERSION,
    .description = "On one node, each rank reads its peers' buffers once",
    .parameters = tenon::direct::parameters,
}))
