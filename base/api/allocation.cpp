#include "base/api/allocation.hpp"

namespace tenon::base {

detail::Region region_of(const std::shared_ptr<TeamHold>& hold, Block block, std::size_t count) {
    const TeamState& team = hold->team();
    return {{.heaps = team.heaps(),
             .offset = block.offset,
             .count = count,
             .ranks = static_cast<unsigned>(team.size()),
             .local = &hold->job().heap().bytes()[block.offset]},
            std::make_shared<Allocation>(hold, block)};
}

Allocation::Allocation(std::shared_ptr<TeamHold> hold, Block block)
    : hold_(std::move(hold)), team_(hold_->team()), rkeys_(block), serial_(team().next_serial()) {}

Allocation::~Allocation() {
    hold_->job().while_running([this] {
        // Without this flush, a put that is still in flight could land in the next allocation of the block, and
        // a started get could write to its buffer after the array has gone.
        hold_->job().memory().flush_transports();
        team().async_barrier().arrive(serial_, [&heap = hold_->job().heap(), block = rkeys_.block()] {
            heap.give_back(block.offset, block.size, true);
        });
    });
}

}  // namespace tenon::base
