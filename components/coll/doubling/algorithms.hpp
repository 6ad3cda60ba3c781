// Collectives in about log P rounds. docs/collectives.md has their costs.
#pragma once

#include "utils/routine.hpp"
#include "utils/work_space.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace tenon::doubling {

using utils::Routine;

/// What one call works with.
struct Context {
    mca::Team team;
    mca::Call call;
    utils::WorkSpace& space;
};

/// Calls `use(first, count, before)` for the one or two runs of real ranks that `count` ranks from `first` on make in a
/// circle. `before` of them lie in earlier runs.
template <class Use>
void for_each_run(mca::Team team, int first, int count, Use use) {
    first = team.wrap(first);
    const int before_end = std::min(count, team.size() - first);
    use(first, before_end, 0);
    if (before_end < count) use(0, count - before_end, before_end);
}

// binomial.cpp
Routine broadcast(Context context);
Routine reduce(Context context);
Routine gather(Context context);
Routine scatter(Context context);

// halving.cpp
Routine reduce_scatter(Context context);
Routine allgather(Context context);
Routine allreduce_by_halving(Context context);

// exchanges.cpp
Routine allreduce_by_doubling(Context context);
Routine scan(Context context);
Routine alltoall(Context context);
Routine alltoallv(Context context);

}  // namespace tenon::doubling
