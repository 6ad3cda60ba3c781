// Collectives in about log P rounds. docs/collectives.md has their costs.
#pragma once

#include "utils/polled_coroutine.hpp"
#include "utils/scratch.hpp"

#include <tenon/mca/coll.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace tenon::doubling {

using utils::PolledCoroutine;

/// What one call works with.
struct Context {
    mca::Team team;
    mca::Call call;
    utils::Scratch& space;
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
PolledCoroutine broadcast(Context context);
PolledCoroutine reduce(Context context);
PolledCoroutine gather(Context context);
PolledCoroutine scatter(Context context);

// halving.cpp
PolledCoroutine reduce_scatter(Context context);
PolledCoroutine allgather(Context context);
PolledCoroutine allreduce_by_halving(Context context);

// exchanges.cpp
PolledCoroutine allreduce_by_doubling(Context context);
PolledCoroutine scan(Context context);
PolledCoroutine alltoall(Context context);
PolledCoroutine alltoallv(Context context);

}  // namespace tenon::doubling
