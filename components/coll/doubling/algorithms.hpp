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

/// The arguments that every algorithm takes.
struct Context {
    mca::Team team;
    mca::Call call;
    utils::Scratch& scratch;
};

/// Takes the `count` ranks that start at `first`, modulo the team's size. They form one contiguous run, or two if they
/// wrap around. Calls `use(first, count, before)` for each run, where `before` is the number of ranks in earlier runs.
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
