#pragma once

#include "base/api/team_hold.hpp"
#include "base/rma/block.hpp"
#include "base/rma/rkey_cache.hpp"

#include <tenon/detail/region.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tenon::base {

/// Makes the region of `count` elements that owns `block`.
detail::Region region_of(const std::shared_ptr<TeamHold>& hold, Block block, std::size_t count);

/// The block behind a Symmetric<T>. It keeps the job's memory mapped, even after the Runtime has gone.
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
    std::uint64_t serial_;
};

}  // namespace tenon::base
