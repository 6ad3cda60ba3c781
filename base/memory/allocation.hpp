#pragma once

#include "base/memory/block.hpp"
#include "base/memory/windows.hpp"

#include <tenon/detail/reducer.hpp>
#include <tenon/detail/region.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tenon::base {

class Job;
class TeamHold;
class TeamState;

/// Collective. Finds an offset that is free on all ranks, and commits it. If any lacks the room, all throw OutOfMemory.
Block allocate_block(TeamState& team, std::size_t count, detail::ElementType element, std::size_t alignment);

/// Collective. Whole pages at one offset on all ranks, for which the caller brings the memory. Throws OutOfMemory.
Block reserve_block(TeamState& team, std::size_t size);

/// It owns the block, and has `count` elements.
detail::Region region_of(const std::shared_ptr<TeamHold>& hold, Block block, std::size_t count);

/// A committed block of this rank's alone, at whatever offset is free here. Throws OutOfMemory.
Block allocate_own_block(Job& job, std::size_t size);

/// The block behind a Symmetric<T>. It keeps the job's memory mapped, even after the Runtime has gone.
class Allocation {
public:
    Allocation(std::shared_ptr<TeamHold> hold, Block block);
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation();

    [[nodiscard]] TeamState& team() const;
    [[nodiscard]] Windows& windows() { return windows_; }

private:
    std::shared_ptr<TeamHold> hold_;
    Windows windows_;
    std::uint64_t serial_;
};

}  // namespace tenon::base
