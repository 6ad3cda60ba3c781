#pragma once

#include "base/rma/block.hpp"
#include "base/rma/heap.hpp"
#include "mca_params/registry.hpp"

#include <tenon/detail/reducer.hpp>

#include <atomic>
#include <cstddef>
#include <string>

namespace tenon::base {

class TeamState;

/// Allocates symmetric memory: blocks that have the same offset in the heaps of all ranks of a team.
class Allocator {
public:
    /// `limit_parameter` is `memory_limit`, which error messages cite. `local_ranks` counts the job's ranks on this
    /// node.
    Allocator(Heap& heap, const params::Parameter& limit_parameter, std::size_t local_ranks)
        : heap_(heap), limit_parameter_(limit_parameter), local_ranks_(local_ranks) {}

    /// Collective. Finds an offset that is free on all ranks, and commits its pages. If any rank lacks the room, all
    /// throw OutOfMemory.
    Block allocate(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment,
                   Heap::Use use);

    /// Collective. Takes whole pages at one offset on all ranks, and commits none: the caller maps its own memory
    /// there. Throws OutOfMemory.
    Block reserve(TeamState& team, std::size_t size);

    /// Not collective. Commits a block for this rank alone, at whatever offset is free here. Throws OutOfMemory.
    Block allocate_own(std::size_t size);

private:
    [[nodiscard]] std::string why_no_address(std::size_t size) const;
    [[nodiscard]] std::string why_no_room(std::size_t size, int ranks_on_node) const;
    std::size_t agree_on_offset(TeamState& team, std::size_t size, std::size_t alignment, bool may_skip = true);
    Block try_to_allocate(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment,
                          Heap::Use use);

    Heap& heap_;
    const params::Parameter& limit_parameter_;
    std::size_t local_ranks_;
    std::atomic<int> searches_ = 0;  // the calls of `agree_on_offset` that are under way
};

}  // namespace tenon::base
