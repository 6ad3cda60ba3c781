#pragma once

#include "base/p2p/group.hpp"

#include <cstdint>
#include <memory>
#include <string>

namespace tenon::base {

/// The call that holds up a team on this rank. Calls are named by a number that rises through all generations.
struct UnfinishedCall {
    std::uint64_t team;
    std::uint64_t call;
    std::uint64_t last_made;
    std::string name;    ///< "barrier 3"
    unsigned round = 0;  ///< or 0
    std::shared_ptr<const Group> group = nullptr;
    std::string lacking = {};  ///< for named calls, which have no order: who lacks which
    bool is_fetching = false;  ///< large data is on its way to this rank
};

}  // namespace tenon::base
