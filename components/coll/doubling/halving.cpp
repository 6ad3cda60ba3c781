// Reduce-scatter by recursive halving, and allgather as its reverse. Ranks are numbered modulo P, so P need not be a
// power of two (Träff, "Optimal, non-pipelined reduce-scatter and allreduce algorithms", 2024). A rank is responsible
// for a run of blocks that starts with its own. In each round it sends the far half of that run to the rank whose block
// starts that half.
#include "components/coll/doubling/algorithms.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace tenon::doubling {
namespace {

/// The number of blocks that a rank is responsible for after `halvings` rounds.
int held_after(mca::Team team, int halvings) { return ((team.size() - 1) >> halvings) + 1; }
int rounds_of(mca::Team team) { return static_cast<int>(std::bit_width(static_cast<unsigned>(team.size() - 1))); }

/// Divides a buffer into P blocks, whose sizes differ by at most one element.
class Partition {
public:
    Partition(mca::Team team, mca::Call call, std::size_t size)
        : element_(call->element_size),
          least_(size / element_ / static_cast<std::size_t>(team.size())),
          larger_(size / element_ % static_cast<std::size_t>(team.size())) {}

    template <class Byte>
    std::span<Byte> of(Byte* buffer, int first, int count) const {
        return {buffer + start_of(first), buffer + start_of(first + count)};
    }
    [[nodiscard]] std::size_t most_in(int count) const { return start_of(count); }

private:
    [[nodiscard]] std::size_t start_of(int block) const {
        const auto index = static_cast<std::size_t>(block);
        return (index * least_ + std::min(index, larger_)) * element_;
    }

    std::size_t element_;
    std::size_t least_;
    std::size_t larger_;
};

/// The reduce-scatter. It leaves this rank's block of the result in `sums`, which is as long as the input and may be
/// the input. `arrivals` is scratch memory for the blocks received in one round.
PolledCoroutine reduce_by_halving(Context context, Partition partition, std::byte* sums, std::byte* arrivals) {
    const mca::Team team = context.team;
    const auto* const input = static_cast<const std::byte*>(context.call->input);
    for (int round = 0; round < rounds_of(team); ++round) {
        const int kept = held_after(team, round + 1);
        const int moved = held_after(team, round) - kept;
        const std::byte* const so_far = round == 0 ? input : sums;
        for_each_run(team, team.rank() + kept, moved, [&](int first, int count, int /*before*/) {
            team.send(team.wrap(team.rank() + kept), partition.of(so_far, first, count));
        });
        std::byte* next = arrivals;
        for_each_run(team, team.rank(), moved, [&](int first, int count, int /*before*/) {
            const std::size_t size = partition.of(sums, first, count).size();
            team.receive(team.wrap(team.rank() - kept), {std::exchange(next, next + size), size});
        });
        co_await team.all_transfers();

        next = arrivals;
        for_each_run(team, team.rank(), moved, [&](int first, int count, int /*before*/) {
            const std::span<std::byte> result = partition.of(sums, first, count);
            context.call.combine(result, partition.of(so_far, first, count).data(),
                                 std::exchange(next, next + result.size()));
        });
        if (round == 0 && kept > moved) {
            const int odd = team.wrap(team.rank() + moved);
            mca::copy(partition.of(sums, odd, 1), partition.of(input, odd, 1).data());
        }
    }
}

/// The allgather. `blocks(first, count)` returns a run of blocks. Each rank starts with its own block and ends with
/// all.
template <class Blocks>
PolledCoroutine allgather_blocks(mca::Team team, Blocks blocks) {
    for (int round = rounds_of(team); round-- > 0;) {
        const int held = held_after(team, round + 1);
        const int moved = held_after(team, round) - held;
        for_each_run(team, team.rank(), moved, [&](int first, int count, int /*before*/) {
            team.send(team.wrap(team.rank() - held), blocks(first, count));
        });
        for_each_run(team, team.rank() + held, moved, [&](int first, int count, int /*before*/) {
            team.receive(team.wrap(team.rank() + held), blocks(first, count));
        });
        co_await team.all_transfers();
    }
}

}  // namespace

PolledCoroutine reduce_scatter(Context context) {
    const mca::Team team = context.team;
    const std::size_t total = context.call.input(0, team.size()).size();
    const Partition partition(team, context.call, total);
    std::byte* const sums = context.scratch.take(total + partition.most_in(team.size() / 2)).data();
    co_await reduce_by_halving(context, partition, sums, sums + total);
    mca::copy(context.call.output(), partition.of(sums, team.rank(), 1).data());
}

PolledCoroutine allgather(Context context) {
    const mca::Call call = context.call;
    mca::copy(call.output(context.team.rank()), call.contribution(context.team.rank()).data());
    return allgather_blocks(context.team, [call](int first, int count) { return call.output(first, count); });
}

PolledCoroutine allreduce_by_halving(Context context) {
    const Partition partition(context.team, context.call, context.call->size);
    std::byte* const output = context.call.output().data();
    const auto blocks = [partition, output](int first, int count) { return partition.of(output, first, count); };
    co_await reduce_by_halving(context, partition, output,
                               context.scratch.take(partition.most_in(context.team.size() / 2)).data());
    co_await allgather_blocks(context.team, blocks);
}

}  // namespace tenon::doubling
