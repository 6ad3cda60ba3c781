#pragma once

#include "base/api/team_hold.hpp"
#include "base/rma/block.hpp"
#include "base/rma/rkey_cache.hpp"

#include <tenon/detail/region.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tenon::base {

/// Makes the Region behind a Symmetric<T> of `count` elements. The region takes ownership of `block`.
detail::Region region_of(const std::shared_ptr<TeamHold>& hold, Block block, std::size_t count);

/// Owns the block of the symmetric heap behind a Symmetric<T>. It keeps the job's memory mapped, even after the Runtime
/// has been destroyed. The destructor does not wait for other ranks: the block returns to the heap later, once every
/// rank of the team has destroyed its Allocation.
class Allocation {
public:
    Allocation(std::shared_ptr<TeamHold> hold, Block block);
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation();

    [[nodiscard]] TeamState& team() const { return team_; }
    [[nodiscard]] RkeyCache& rkeys() { return rkeys_; }

private:
    std::shared_ptr<TeamHold> hold_;
    TeamState& team_;
    RkeyCache rkeys_;
    std::uint64_t serial_;  // the same on all ranks; numbers the asynchronous barrier that frees the block
};

}  // namespace tenon::base
