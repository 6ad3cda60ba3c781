// Tells each rank of a split who the members of its new team are. With P ranks in the parent and T in the new team:
//
//     step                                                              messages of a rank   bytes of a rank
//     1. sort the requests by color, key and rank, one on each rank     log² P               log² P
//     2. number the requests of each color, and find their neighbours   log P                log P
//     3. undo the swaps of the sort, which takes each result home       log² P               log² P
//     4. the members of each new team gather their list                 log T                T
//
// Only step 4 has messages that grow, and only the team's own members take part in it. So a rank never pays for the
// size of another rank's team. A small parent uses one allgather instead, which takes fewer rounds.
#pragma once

#include "base/coll/transfers.hpp"
#include "utils/polled_coroutine.hpp"

#include <cstdint>
#include <vector>

namespace tenon::base {

/// What this rank learns of its new team.
struct NewTeam {
    std::vector<int> members;  ///< their ranks in the parent, in their new order; empty if this rank is left out
    std::uint64_t id;          ///< at first an id that this rank has drawn, and in the end that of the first member
};

/// Fills in `team`, as MPI_Comm_split would. A negative color leaves the rank out. This coroutine and the next must be
/// polled from inside a Collective of the parent, and end only if all its ranks have made the same call.
utils::PolledCoroutine control_split(Transfers& transfers, const Group& parent, int color, int key, NewTeam& team);

/// For ranks that know their `team.members` already. It only agrees on the id, in log P messages.
utils::PolledCoroutine control_share_id(Transfers& transfers, const Group& parent, NewTeam& team);

}  // namespace tenon::base
