// Collectives with a root, along a binomial tree.
#include "components/coll/doubling/algorithms.hpp"

#include <bit>

namespace tenon::doubling {
namespace {

/// A rank's place in the tree. Its subtree is itself and the `extent - 1` ranks after it in the circle, and its
/// children are at the distances 1, 2, 4 and so on that are below `extent`.
struct Place {
    explicit Place(const Context& context) : team(context.team) {
        const int from_root = team.wrap(team.rank() - context.call->root);
        const int lowest_bit = from_root & -from_root;
        is_root = from_root == 0;
        parent = team.wrap(team.rank() - lowest_bit);
        extent = is_root ? team.size() : std::min(lowest_bit, team.size() - from_root);
    }

    [[nodiscard]] int farthest() const { return static_cast<int>(std::bit_floor(static_cast<unsigned>(extent - 1))); }
    [[nodiscard]] int child_at(int distance) const { return team.wrap(team.rank() + distance); }
    [[nodiscard]] int extent_at(int distance) const { return std::min(distance, extent - distance); }

    mca::Team team;
    bool is_root;
    int parent;
    int extent;
};

/// The root needs none, since it has the call's own buffer.
std::span<std::byte> space_for_subtree(const Context& context, const Place& place) {
    return context.space.take(place.is_root ? 0 : static_cast<std::size_t>(place.extent) * context.call->size);
}

/// `count` blocks of a subtree's, which start with the rank's own.
std::span<std::byte> part_of(std::span<std::byte> subtree, mca::Call call, int first, int count) {
    return subtree.subspan(static_cast<std::size_t>(first) * call->size, static_cast<std::size_t>(count) * call->size);
}

}  // namespace

PolledCoroutine broadcast(Context context) {
    const Place place(context);
    const std::span<std::byte> data = context.call.output();
    if (!place.is_root) co_await context.team.receive(place.parent, data);
    for (int distance = place.farthest(); distance > 0; distance /= 2)
        context.team.send(place.child_at(distance), data);
    co_await context.team.all_transfers();
}

PolledCoroutine reduce(Context context) {
    const mca::Call call = context.call;
    const Place place(context);
    std::span<const std::byte> so_far = call.input();
    if (place.extent > 1) {
        const std::span<std::byte> space = context.space.take((place.is_root ? 1 : 2) * call->size);
        const std::span<std::byte> arrived = space.first(call->size);
        const std::span<std::byte> result = place.is_root ? call.output() : space.last(call->size);
        for (int distance = 1; distance < place.extent; distance *= 2) {
            co_await context.team.receive(place.child_at(distance), arrived);
            call.combine(result, so_far.data(), arrived.data());
            so_far = result;
        }
    }
    if (!place.is_root) co_await context.team.send(place.parent, so_far);
}

PolledCoroutine gather(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const Place place(context);
    if (place.extent == 1) {
        co_await team.send(place.parent, call.input());
        co_return;
    }
    const std::span<std::byte> subtree = space_for_subtree(context, place);
    for (int distance = 1; distance < place.extent; distance *= 2) {
        const int child = place.child_at(distance);
        for_each_run(team, child, place.extent_at(distance), [&](int first, int count, int before) {
            team.receive(child,
                         place.is_root ? call.output(first, count) : part_of(subtree, call, distance + before, count));
        });
    }
    mca::copy(place.is_root ? call.output(team.rank()) : subtree.first(call->size), call.input().data());
    co_await team.all_transfers();
    if (place.is_root) co_return;
    for_each_run(team, team.rank(), place.extent, [&](int /*first*/, int count, int before) {
        team.send(place.parent, part_of(subtree, call, before, count));
    });
    co_await team.all_transfers();
}

PolledCoroutine scatter(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const Place place(context);
    if (place.extent == 1) {
        co_await team.receive(place.parent, call.output());
        co_return;
    }
    const std::span<std::byte> subtree = space_for_subtree(context, place);
    if (!place.is_root) {
        for_each_run(team, team.rank(), place.extent, [&](int /*first*/, int count, int before) {
            team.receive(place.parent, part_of(subtree, call, before, count));
        });
        co_await team.all_transfers();
    }
    for (int distance = place.farthest(); distance > 0; distance /= 2) {
        const int child = place.child_at(distance);
        for_each_run(team, child, place.extent_at(distance), [&](int first, int count, int before) {
            team.send(child,
                      place.is_root ? call.input(first, count) : part_of(subtree, call, distance + before, count));
        });
    }
    mca::copy(call.output(), place.is_root ? call.input(team.rank()).data() : subtree.data());
    co_await team.all_transfers();
}

}  // namespace tenon::doubling
