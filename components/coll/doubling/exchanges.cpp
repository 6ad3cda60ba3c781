// Collectives in which every rank exchanges data at the distances 1, 2, 4 and so on.
#include "components/coll/doubling/algorithms.hpp"

#include <bit>
#include <span>

namespace tenon::doubling {

// Recursive doubling among the first `core` ranks, the largest power of two. Each remaining rank first sends its data
// to one of those, and gets the result from it at the end. The lower rank's data is always the left operand, so that
// both partners compute the same bits.
PolledCoroutine allreduce_by_doubling(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const int core = static_cast<int>(std::bit_floor(static_cast<unsigned>(team.size())));
    if (team.rank() >= core) {
        co_await team.send(team.rank() - core, call.input());
        co_await team.receive(team.rank() - core, call.output());
        co_return;
    }
    const std::span<std::byte> arrived = context.scratch.take(call->size);
    std::span<const std::byte> so_far = call.input();
    const auto combine_with = [&](int rank) {
        const bool is_left = team.rank() < rank;
        call.combine(call.output(), is_left ? so_far.data() : arrived.data(), is_left ? arrived.data() : so_far.data());
        so_far = call.output();
    };
    const int extra = team.rank() + core;
    if (extra < team.size()) {
        co_await team.receive(extra, arrived);
        combine_with(extra);
    }
    for (int distance = 1; distance < core; distance *= 2) {
        team.send(team.rank() ^ distance, so_far);
        team.receive(team.rank() ^ distance, arrived);
        co_await team.all_transfers();
        combine_with(team.rank() ^ distance);
    }
    if (extra < team.size()) co_await team.send(extra, so_far);
}

// Hillis and Steele (1986): before the round at distance d, `inclusive` covers this rank and the d - 1 below it.
PolledCoroutine scan(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const bool is_exclusive = call->operation == TENON_COLL_EXCLUSIVE_SCAN;
    const std::span<std::byte> scratch = context.scratch.take((is_exclusive ? 2 : 1) * call->size);
    const std::span<std::byte> arrived = scratch.first(call->size);
    const std::span<std::byte> inclusive = is_exclusive ? scratch.last(call->size) : call.output();
    mca::copy(inclusive, call.input().data());
    for (int distance = 1; distance < team.size(); distance *= 2) {
        if (team.rank() + distance < team.size()) team.send(team.rank() + distance, inclusive);
        if (team.rank() >= distance) team.receive(team.rank() - distance, arrived);
        co_await team.all_transfers();
        if (team.rank() < distance) continue;
        call.combine(inclusive, arrived.data(), inclusive.data());
        if (is_exclusive && distance == 1) mca::copy(call.output(), arrived.data());
        if (is_exclusive && distance > 1) call.combine(call.output(), arrived.data(), call.output().data());
    }
}

// Bruck, Ho, Kipnis, Upfal and Weathersby (1997). A block whose destination is k ranks after its source is forwarded in
// the rounds that match the set bits of k. Every rank on its path keeps it in output block `rank - k`, which at the
// destination is its final position.
PolledCoroutine alltoall(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const auto block_for = [&](int shift) { return call.output(team.wrap(team.rank() - shift)); };
    for (int shift = 0; shift < team.size(); ++shift)
        mca::copy(block_for(shift), call.input(team.wrap(team.rank() + shift)).data());

    const std::size_t most = call.input(0, team.size() / 2).size();
    const std::span<std::byte> scratch = context.scratch.take(2 * most);
    for (int distance = 1; distance < team.size(); distance *= 2) {
        std::size_t size = 0;
        for (int shift = distance; shift < team.size(); shift = (shift + 1) | distance, size += call->size) {
            mca::copy(scratch.subspan(size, call->size), block_for(shift).data());
        }
        team.send(team.wrap(team.rank() + distance), scratch.first(size));
        team.receive(team.wrap(team.rank() - distance), scratch.subspan(most, size));
        co_await team.all_transfers();
        size = 0;
        for (int shift = distance; shift < team.size(); shift = (shift + 1) | distance, size += call->size) {
            mca::copy(block_for(shift), &scratch[most + size]);
        }
    }
}

// No rank knows the sizes of other pairs' blocks, so none can forward them. All blocks are sent directly, at once.
PolledCoroutine alltoallv(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    for (int distance = 1; distance < team.size(); ++distance) {
        const int from = team.wrap(team.rank() - distance);
        const int to = team.wrap(team.rank() + distance);
        team.receive(from, call.output(from));
        team.send(to, call.input(to));
    }
    mca::copy(call.output(team.rank()), call.input(team.rank()).data());
    co_await team.all_transfers();
}

}  // namespace tenon::doubling
