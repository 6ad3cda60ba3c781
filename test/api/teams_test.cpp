#include "test/api/job_test.hpp"

#include <algorithm>
#include <limits>
#include <random>

namespace tenon::test {
namespace {

using Teams = JobTest;
using testing::ElementsAreArray;

std::vector<int> world_ranks_of(const Team& team, const Team& world) {
    std::vector<int> ranks(static_cast<std::size_t>(team.size()));
    for (int rank = 0; int& in_world : ranks) in_world = team.translate(rank++, world).value();
    return ranks;
}

TEST_F(Teams, ASplitOrdersRanksByKeyAndThenByRank) {
    const Team team = world.split(rank % 2, -(rank / 4));
    std::vector<int> expected;
    for (int peer = rank % 2; peer < size; peer += 2) expected.push_back(peer);
    std::ranges::stable_sort(expected, {}, [](int peer) { return -(peer / 4); });
    EXPECT_THAT(team.allgather(rank), ElementsAreArray(expected));
    EXPECT_THAT(world_ranks_of(team, world), ElementsAreArray(expected));
    EXPECT_EQ(world.translate(rank, team), team.rank());
    if (size > 1) {
        EXPECT_EQ(world.translate(rank == 0 ? 1 : rank - 1, team), std::nullopt);
    }
}

// Every rank draws the colors and keys of all. A parent of more than 32 ranks sorts them instead of gathering them.
TEST_F(Teams, RandomSplitsGiveTheMembersThatSortingAllRequestsGives) {
    const Team parent = world.split(0, -rank);
    for (unsigned seed = 0; seed < 12; ++seed) {
        std::mt19937 random(seed);
        const int most = std::array{0, 2, size / 2, std::numeric_limits<int>::max()}.at(seed % 4);
        std::uniform_int_distribution<int> draw_color(std::array{0, -1, -3 * size}.at(seed / 4), most);
        std::uniform_int_distribution<int> draw_key(seed % 3 == 0 ? 0 : -most - 1, most);
        std::vector<std::pair<int, int>> requests(static_cast<std::size_t>(size));
        for (auto& request : requests) request = {draw_color(random), draw_key(random)};
        const auto request_of = [&](int member) { return requests[static_cast<std::size_t>(member)]; };
        const auto [color, key] = request_of(parent.rank());
        std::vector<int> expected;
        for (int member = 0; member < size; ++member) {
            if (color >= 0 && request_of(member).first == color) expected.push_back(member);
        }
        std::ranges::stable_sort(expected, {}, request_of);
        EXPECT_EQ(world_ranks_of(parent.split(color, key), parent), expected) << "seed " << seed;
    }
}

TEST_F(Teams, ARankThatIsLeftOutGetsAnEmptyTeam) {
    Team team = world.split(rank == 0 ? 7 : -1);
    EXPECT_EQ(static_cast<bool>(team), rank == 0);
    const Team moved = std::exchange(team, {});
    EXPECT_EQ(moved.size(), rank == 0 ? 1 : 0);
    EXPECT_EQ(team.rank(), -1);
    EXPECT_THAT(thrown_by<UsageError>([&] { team.barrier(); }), says("Team is empty"));
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = team.allreduce_async(1, sum); }), says("Team is empty"));
    EXPECT_FALSE(world.subset({}));
}

TEST_F(Teams, SubsetsAreStridedOrListed) {
    const Team backwards = world.strided_subset(last, last / 2 + 1, -2);
    EXPECT_EQ(backwards.rank(), (last - rank) % 2 == 0 ? (last - rank) / 2 : -1);
    const std::vector<int> listed = size < 3 ? std::vector{last} : std::vector{1, last, 0};
    if (const Team team = world.subset(listed)) {
        EXPECT_THAT(team.allgather(rank), ElementsAreArray(listed));
    }

    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = world.subset({0, 0}); }), says("rank 0", "twice"));
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = world.subset({size}); }), says("out of range"));
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = world.strided_subset(1, size, 1); }), says("reach rank"));
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = world.translate(size, world); }), says("out of range"));
}

TEST_F(Teams, OneNodeIsOneTeamWithOneLeader) {
    const Team reversed = world.split(0, -rank);
    EXPECT_EQ(reversed.split_by_node().rank(), last - rank);
    EXPECT_EQ(reversed.node_leaders().size(), rank == last ? 1 : 0);
}

TEST_F(Teams, ArraysAndMailboxesUseTheirTeamsRanksAndOutliveItsHandle) {
    Team team = world.split(rank % 2, -rank);
    const int own = team.rank();
    const int next = (own + 1) % team.size();
    const int previous = (own + team.size() - 1) % team.size();
    const int previous_in_world = team.translate(previous, world).value();
    // Sizes that differ between the halves, so the world's next array has to find an offset that is free on both.
    const auto cells = team.allocate<int>(rank % 2 == 0 ? 10 : 5000);
    const auto of_world = world.allocate<int>(3000);
    std::vector<std::pair<int, std::size_t>> heard;
    const auto box =
        team.mailbox<std::string>([&](int from, const std::string& text) { heard.emplace_back(from, text.size()); });
    team = {};

    std::ranges::fill(of_world.local(), -1);
    cells.put(next, 9, rank + 1);
    box.send(next, "x");
    box.send(next, std::string(600'000, 'x'));
    box.drain();
    EXPECT_EQ(cells.wait_until(9, [](int value) { return value != 0; }), previous_in_world + 1);
    EXPECT_THAT(heard, testing::ElementsAre(std::pair(previous, 1U), std::pair(previous, 600'000U)));
    EXPECT_THAT(of_world.local(), testing::Each(-1));
}

TEST_F(Teams, ThreadsWorkOnTheirOwnTeamsAtOnce) {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int thread = 0; thread < 3; ++thread) {
        threads.emplace_back([this, team = world.split(0, thread % 2 == 0 ? rank : -rank)] {
            for (int round = 0; round < 5; ++round) {
                const Team half = team.split(team.rank() % 2);
                const auto cells = half.allocate<long>(5000);
                std::ranges::fill(cells.local(), 1);
                half.allreduce(cells.local(), sum);
                EXPECT_EQ(cells.local().back(), half.size());
                EXPECT_EQ(team.allreduce(round, sum), round * size);
            }
        });
    }
}

}  // namespace
}  // namespace tenon::test
