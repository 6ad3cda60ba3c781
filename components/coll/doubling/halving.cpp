// Reduce-scatter by recursive halving, and allgather as its reverse. Ranks stand in a circle, so the scheme needs no
// power of two (Träff, "Optimal, non-pipelined reduce-scatter and allreduce algorithms", 2024). While a rank is
// responsible for `held` blocks from its own on, a round hands the far half of them to the rank where that half starts.
#include "components/coll/doubling/algorithms.hpp"

#include <bit>

namespace tenon::doubling {
namespace {

/// The blocks that a rank holds after `halvings` rounds.
int held_after(mca::Team team, int halvings) { return ((team.size() - 1) >> halvings) + 1; }
int rounds_of(mca::Team team) { return static_cast<int>(std::bit_width(static_cast<unsigned>(team.size() - 1))); }

/// A buffer in P blocks, whose sizes differ by at most one element.
class Cut {
public:
    Cut(mca::Team team, mca::Call call, std::size_t size)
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

/// Leaves the rank's own block of the result in `sums`, which is as long as the input, and may be the input.
PolledCoroutine halve(Context context, Cut cut, std::byte* sums, std::byte* arrivals) {
    const mca::Team team = context.team;
    const auto* const input = static_cast<const std::byte*>(context.call->input);
    for (int round = 0; round < rounds_of(team); ++round) {
        const int kept = held_after(team, round + 1);
        const int moved = held_after(team, round) - kept;
        const std::byte* const so_far = round == 0 ? input : sums;
        for_each_run(team, team.rank() + kept, moved, [&](int first, int count, int /*before*/) {
            team.send(team.wrap(team.rank() + kept), cut.of(so_far, first, count));
        });
        std::byte* next = arrivals;
        for_each_run(team, team.rank(), moved, [&](int first, int count, int /*before*/) {
            const std::size_t size = cut.of(sums, first, count).size();
            team.receive(team.wrap(team.rank() - kept), {std::exchange(next, next + size), size});
        });
        co_await team.all_transfers();

        next = arrivals;
        for_each_run(team, team.rank(), moved, [&](int first, int count, int /*before*/) {
            const std::span<std::byte> result = cut.of(sums, first, count);
            context.call.combine(result, cut.of(so_far, first, count).data(),
                                 std::exchange(next, next + result.size()));
        });
        if (round == 0 && kept > moved) {
            const int odd = team.wrap(team.rank() + moved);
            mca::copy(cut.of(sums, odd, 1), cut.of(input, odd, 1).data());
        }
    }
}

/// Each rank starts with its own of the blocks that `blocks(first, count)` gives, and ends with all.
template <class Blocks>
PolledCoroutine spread(mca::Team team, Blocks blocks) {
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
    const Cut cut(team, context.call, total);
    std::byte* const sums = context.space.take(total + cut.most_in(team.size() / 2)).data();
    co_await halve(context, cut, sums, sums + total);
    mca::copy(context.call.output(), cut.of(sums, team.rank(), 1).data());
}

PolledCoroutine allgather(Context context) {
    const mca::Call call = context.call;
    mca::copy(call.output(context.team.rank()), call.contribution(context.team.rank()).data());
    return spread(context.team, [call](int first, int count) { return call.output(first, count); });
}

PolledCoroutine allreduce_by_halving(Context context) {
    const Cut cut(context.team, context.call, context.call->size);
    std::byte* const output = context.call.output().data();
    const auto blocks = [cut, output](int first, int count) { return cut.of(output, first, count); };
    co_await halve(context, cut, output, context.space.take(cut.most_in(context.team.size() / 2)).data());
    co_await spread(context.team, blocks);
}

}  // namespace tenon::doubling
