// Collectives with a root, along a binomial tree.
#include "components/coll/doubling/algorithms.hpp"

#include <algorithm>
#include <bit>
#include <span>

namespace tenon::doubling {
namespace {

/// A rank's position in the tree. Its subtree is itself and the next `extent - 1` ranks, modulo the team's size. Its
/// children are at those of the distances 1, 2, 4 and so on that are below `extent`.
struct TreeNode {
    explicit TreeNode(const Context& context) : team(context.team) {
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

/// Scratch memory for the blocks of a rank's subtree. The root needs none, since it uses the caller's buffer.
std::span<std::byte> scratch_for_subtree(const Context& context, const TreeNode& node) {
    return context.scratch.take(node.is_root ? 0 : static_cast<std::size_t>(node.extent) * context.call->size);
}

/// `count` blocks of a subtree's buffer, from block `first` on. Block 0 is this rank's own.
std::span<std::byte> part_of(std::span<std::byte> subtree, mca::Call call, int first, int count) {
    return subtree.subspan(static_cast<std::size_t>(first) * call->size, static_cast<std::size_t>(count) * call->size);
}

}  // namespace

PolledCoroutine broadcast(Context context) {
    const TreeNode node(context);
    const std::span<std::byte> data = context.call.output();
    if (!node.is_root) co_await context.team.receive(node.parent, data);
    for (int distance = node.farthest(); distance > 0; distance /= 2) context.team.send(node.child_at(distance), data);
    co_await context.team.all_transfers();
}

PolledCoroutine reduce(Context context) {
    const mca::Call call = context.call;
    const TreeNode node(context);
    std::span<const std::byte> so_far = call.input();
    if (node.extent > 1) {
        const std::span<std::byte> scratch = context.scratch.take((node.is_root ? 1 : 2) * call->size);
        const std::span<std::byte> arrived = scratch.first(call->size);
        const std::span<std::byte> result = node.is_root ? call.output() : scratch.last(call->size);
        for (int distance = 1; distance < node.extent; distance *= 2) {
            co_await context.team.receive(node.child_at(distance), arrived);
            call.combine(result, so_far.data(), arrived.data());
            so_far = result;
        }
    }
    if (!node.is_root) co_await context.team.send(node.parent, so_far);
}

PolledCoroutine gather(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const TreeNode node(context);
    if (node.extent == 1) {
        co_await team.send(node.parent, call.input());
        co_return;
    }
    const std::span<std::byte> subtree = scratch_for_subtree(context, node);
    for (int distance = 1; distance < node.extent; distance *= 2) {
        const int child = node.child_at(distance);
        for_each_run(team, child, node.extent_at(distance), [&](int first, int count, int before) {
            team.receive(child,
                         node.is_root ? call.output(first, count) : part_of(subtree, call, distance + before, count));
        });
    }
    mca::copy(node.is_root ? call.output(team.rank()) : subtree.first(call->size), call.input().data());
    co_await team.all_transfers();
    if (node.is_root) co_return;
    for_each_run(team, team.rank(), node.extent, [&](int /*first*/, int count, int before) {
        team.send(node.parent, part_of(subtree, call, before, count));
    });
    co_await team.all_transfers();
}

PolledCoroutine scatter(Context context) {
    const mca::Team team = context.team;
    const mca::Call call = context.call;
    const TreeNode node(context);
    if (node.extent == 1) {
        co_await team.receive(node.parent, call.output());
        co_return;
    }
    const std::span<std::byte> subtree = scratch_for_subtree(context, node);
    if (!node.is_root) {
        for_each_run(team, team.rank(), node.extent, [&](int /*first*/, int count, int before) {
            team.receive(node.parent, part_of(subtree, call, before, count));
        });
        co_await team.all_transfers();
    }
    for (int distance = node.farthest(); distance > 0; distance /= 2) {
        const int child = node.child_at(distance);
        for_each_run(team, child, node.extent_at(distance), [&](int first, int count, int before) {
            team.send(child,
                      node.is_root ? call.input(first, count) : part_of(subtree, call, distance + before, count));
        });
    }
    mca::copy(call.output(), node.is_root ? call.input(team.rank()).data() : subtree.data());
    co_await team.all_transfers();
}

}  // namespace tenon::doubling
