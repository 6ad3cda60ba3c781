// Every collective in the simplest way: each rank sends its block straight to all who need it, and they put the blocks
// together. Make one operation faster, and add `priority_for` to leave the others to Tenon's components.
// <tenon/mca/coll.h> has the contract of each method.
#include <tenon/mca/coll.hpp>

#include <array>
#include <span>
#include <vector>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The highest is chosen, unless a list names one."},
};

class Coll {
public:
    static tenon::mca::Offer query(Host host, const tenon_team_shape& /*shape*/) {
        return {.priority = static_cast<int>(host.parameter("priority").integer)};
    }

    Coll(Host /*host*/, tenon::mca::Team team) : team_(team) {}

    bool start(tenon::mca::Call call) {
        call_ = call;
        const int own = team_.rank();
        std::size_t size = 0;
        for (int peer = 0; peer < team_.size(); ++peer) size += gives(peer, own) ? size_from(peer) : 0;
        room_.resize(size / sizeof(Line) + 1);
        blocks_ = std::as_writable_bytes(std::span(room_)).first(size);

        std::span<std::byte> rest = blocks_;
        for (int peer = 0; peer < team_.size(); ++peer) {
            if (peer != own && gives(own, peer)) team_.send(peer, block_for(peer));
            if (!gives(peer, own)) continue;
            const std::span<std::byte> block = rest.first(size_from(peer));
            rest = rest.subspan(block.size());
            if (peer != own) {
                team_.receive(peer, block);
            } else if (block_for(own).size() == block.size()) {
                tenon::mca::copy(block, block_for(own).data());
            } else {
                throw tenon::mca::Misuse("a rank sends itself more or less than it expects");
            }
        }
        return test();
    }

    bool test() {
        if (!team_.all_transfers().test()) return false;
        const bool combines = call_->combine != nullptr && !blocks_.empty();
        const std::span output(static_cast<std::byte*>(call_->output), combines ? call_->size : blocks_.size());
        tenon::mca::copy(output, blocks_.data());
        for (std::size_t next = output.size(); next < blocks_.size(); next += output.size())
            call_.combine(output, output.data(), &blocks_[next]);
        return true;
    }

private:
    struct alignas(64) Line {
        std::array<std::byte, 64> bytes;
    };

    [[nodiscard]] bool gives(int from, int to) const {
        switch (call_->operation) {
            case TENON_COLL_BROADCAST:
            case TENON_COLL_SCATTER: return from == call_->root;
            case TENON_COLL_REDUCE:
            case TENON_COLL_GATHER: return to == call_->root;
            case TENON_COLL_INCLUSIVE_SCAN: return from <= to;
            case TENON_COLL_EXCLUSIVE_SCAN: return from < to;
            default: return true;
        }
    }

    [[nodiscard]] std::size_t size_from(int from) const {
        return call_->output_offsets == nullptr ? call_->size : call_.output(from).size();
    }

    [[nodiscard]] std::span<const std::byte> block_for(int to) const {
        switch (call_->operation) {
            case TENON_COLL_REDUCE_SCATTER:
            case TENON_COLL_SCATTER:
            case TENON_COLL_ALLTOALL:
            case TENON_COLL_ALLTOALLV: return call_.input(to);
            default: return call_.contribution(team_.rank());
        }
    }

    tenon::mca::Team team_;
    tenon::mca::Call call_;
    std::vector<Line> room_;
    std::span<std::byte>
        blocks_;  // the blocks received, end to end. The output may be the input, so it is written last
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::coll<Coll>({
    .name = "@NAME@",
    .version = "0.1",
    .description = "Each block goes straight to all who need it",
    .parameters = parameters,
}))
