#pragma once

#include "base/p2p/group.hpp"

#include <cstdint>
#include <memory>
#include <string>

namespace tenon::base {

/// The call that holds up a team on this rank, for stall reports. Its number has the generation in the high bits, so
/// numbers keep rising when the team starts over.
struct UnfinishedCall {
    std::uint64_t team;
    std::uint64_t call;
    std::uint64_t last_made;  ///< the number of the last call that this rank has made on the team
    std::string name;         ///< for example, "barrier 3"
    unsigned round = 0;       ///< 0 if the call has no rounds to report
    std::shared_ptr<const Group> group = nullptr;
    std::string lacking = {};     ///< for named collectives only: which ranks have not submitted which names
    std::string components = {};  ///< the identities of those in which it is pending
};

}  // namespace tenon::base
