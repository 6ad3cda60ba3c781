#include "base/coll/control_split.hpp"

#include "base/coll/control_collectives.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

namespace tenon::base {
namespace {

using utils::PolledCoroutine;

// Up to this size, an allgather of all requests has fewer bytes than the sort, as well as fewer rounds.
constexpr int largest_gathered_split = 32;

struct SplitRequest {
    std::int32_t color;
    std::int32_t key;
    std::int64_t rank;
    std::uint64_t id;

    auto operator<=>(const SplitRequest&) const = default;
};

/// A rank's place in its new team.
struct Membership {
    std::int32_t before = 0;  ///< the number of members before it, which is its new rank
    std::int32_t after = 0;
    std::int32_t previous = -1;  ///< the member just before it, as a rank of the parent
    std::int32_t next = -1;
    std::uint64_t id = 0;
};

template <class T>
void start_exchange(Transfers& transfers, int rank, const T& own, T& theirs) {
    transfers.send(rank, utils::bytes_of(own));
    transfers.receive(rank, std::as_writable_bytes(std::span(&theirs, 1)));
}

PolledCoroutine split_by_allgather(Transfers& transfers, const Group& parent, SplitRequest own, NewTeam& team) {
    using ColorAndKey = std::array<std::int32_t, 2>;
    std::vector<std::uint64_t> words(2 * static_cast<std::size_t>(parent.size()));
    const auto block_of = [&](int rank) { return std::span(words).subspan(2 * static_cast<std::size_t>(rank), 2); };
    const auto request_of = [&](int rank) { return std::bit_cast<ColorAndKey>(block_of(rank)[0]); };
    block_of(parent.rank())[0] = std::bit_cast<std::uint64_t>(ColorAndKey{own.color, own.key});
    block_of(parent.rank())[1] = own.id;
    co_await control_allgather(transfers, parent, words);
    if (own.color < 0) co_return;
    for (int rank = 0; rank < parent.size(); ++rank) {
        if (request_of(rank)[0] == own.color) team.members.push_back(rank);
    }
    std::ranges::sort(team.members, {}, [&](int rank) { return std::pair(request_of(rank)[1], rank); });
    team.id = block_of(team.members.front())[1];
}

// Batcher's bitonic sort, in the form in which the lower rank of each pair keeps the lesser request. The ranks that are
// missing from a power of two would never swap, so their pairs are skipped. `swaps` lists the partners of the swaps.
PolledCoroutine sort_requests(Transfers& transfers, const Group& parent, SplitRequest& held, std::vector<int>& swaps) {
    for (int half = 1; half < parent.size(); half *= 2) {
        for (int distance = half; distance > 0; distance /= 2) {
            const int partner = parent.rank() ^ (distance == half ? 2 * half - 1 : distance);
            if (partner >= parent.size()) continue;
            SplitRequest theirs{};
            start_exchange(transfers, partner, held, theirs);
            co_await transfers;
            if ((theirs < held) != (parent.rank() < partner)) continue;
            held = theirs;
            swaps.push_back(partner);
        }
    }
}

// A segmented scan of the sorted requests, in both directions. Before each round, `before` and `after` count the
// requests of the same color that are less than `distance` away.
PolledCoroutine number_requests(Transfers& transfers, const Group& parent, SplitRequest held, Membership& membership) {
    struct Scan {
        std::int32_t color;
        std::int32_t rank;
        std::int32_t before;
        std::int32_t after;
        std::uint64_t id;
    };
    Scan own{held.color, static_cast<std::int32_t>(held.rank), 0, 0, held.id};
    for (int distance = 1; distance < parent.size(); distance *= 2) {
        const bool has_lower = parent.rank() >= distance;
        const bool has_higher = parent.rank() + distance < parent.size();
        Scan lower{};
        Scan higher{};
        if (has_lower) start_exchange(transfers, parent.rank() - distance, own, lower);
        if (has_higher) start_exchange(transfers, parent.rank() + distance, own, higher);
        co_await transfers;
        if (has_lower && lower.color == own.color) {
            own.before = distance + lower.before;
            own.id = lower.id;
        }
        if (has_higher && higher.color == own.color) own.after = distance + higher.after;
        if (distance > 1) continue;
        membership.previous = lower.rank;
        membership.next = higher.rank;
    }
    membership.before = own.before;
    membership.after = own.after;
    membership.id = own.id;
}

// An allgather by pointer jumping. Before each round, a member knows those that are at most `distance` places from it.
// It tells the farthest one on each side of the members on the other side.
PolledCoroutine gather_members(Transfers& transfers, int rank, Membership membership, std::vector<int>& members) {
    const int own = membership.before;
    const int size = own + 1 + membership.after;
    members.resize(static_cast<std::size_t>(size));
    const auto member = [&](int index) -> int& { return members[static_cast<std::size_t>(index)]; };
    const auto range = [&](int begin, int end) {
        return std::as_writable_bytes(
            std::span(members.begin() + std::max(begin, 0), members.begin() + std::min(end, size)));
    };
    member(own) = rank;
    if (membership.before > 0) member(own - 1) = membership.previous;
    if (membership.after > 0) member(own + 1) = membership.next;
    for (int distance = 1; distance + 1 < size; distance *= 2) {
        const int lower = own - distance;
        const int higher = own + distance;
        if (lower >= 0 && membership.after > 0) transfers.send(member(lower), range(own + 1, higher + 1));
        if (higher < size && membership.before > 0) transfers.send(member(higher), range(lower, own));
        if (lower > 0) transfers.receive(member(lower), range(lower - distance, lower));
        if (higher + 1 < size) transfers.receive(member(higher), range(higher + 1, higher + 1 + distance));
        co_await transfers;
    }
}

PolledCoroutine split_by_sorting(Transfers& transfers, const Group& parent, SplitRequest own, NewTeam& team) {
    SplitRequest held = own;
    std::vector<int> swaps;
    co_await sort_requests(transfers, parent, held, swaps);
    Membership membership;
    co_await number_requests(transfers, parent, held, membership);
    for (; !swaps.empty(); swaps.pop_back()) {
        Membership theirs;
        start_exchange(transfers, swaps.back(), membership, theirs);
        co_await transfers;
        membership = theirs;
    }
    if (own.color < 0) co_return;
    team.id = membership.id;
    co_await gather_members(transfers, parent.rank(), membership, team.members);
}

}  // namespace

PolledCoroutine control_split(Transfers& transfers, const Group& parent, int color, int key, NewTeam& team) {
    const SplitRequest own{color, key, parent.rank(), team.id};
    return parent.size() <= largest_gathered_split ? split_by_allgather(transfers, parent, own, team)
                                                   : split_by_sorting(transfers, parent, own, team);
}

// A binomial broadcast among the members.
PolledCoroutine control_share_id(Transfers& transfers, const Group& parent, NewTeam& team) {
    const std::vector<int>& members = team.members;
    const auto own = static_cast<std::size_t>(std::ranges::find(members, parent.rank()) - members.begin());
    if (own != 0) {
        transfers.receive(members[own - std::bit_floor(own)], std::as_writable_bytes(std::span(&team.id, 1)));
        co_await transfers;
    }
    for (std::size_t distance = std::bit_ceil(own + 1); own + distance < members.size(); distance *= 2)
        transfers.send(members[own + distance], utils::bytes_of(team.id));
    co_await control_allreduce(transfers, parent);
}

}  // namespace tenon::base
