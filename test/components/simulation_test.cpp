// The barrier and coll modules in the simulator. TENON_TEST_SEEDS sets how many seeds each size gets.
#include "test/support/configure.hpp"
#include "test/support/expectations.hpp"
#include "tools/check/simulator/simulated_checks.hpp"

#include <tenon/error.hpp>

#include <cstdlib>
#include <numeric>
#include <random>

namespace tenon::check {
namespace {

using framework::Configuration;
using framework::Operation;
using test::configure;
using test::says;
using test::thrown_by;
using test::Values;

constexpr Model shuffled = {.jitter = 50'000};

/// Every message takes one unit of time, and nothing else takes any.
constexpr Model in_rounds = {
    .in_node = {1, 0, 0}, .between_nodes = {1, 0, 0}, .gap = 0, .per_byte_combined = 0, .eager_size = 1 << 30};

std::uint64_t seeds(std::uint64_t usual) {
    const char* asked = std::getenv("TENON_TEST_SEEDS");
    return asked != nullptr ? std::stoul(asked) : test::is_sanitized ? 1 : usual;
}

/// A sanitizer makes the simulator many times slower, and a few sizes show it all that the others would.
std::vector<int> team_sizes() {
    if (test::is_sanitized) return {1, 2, 3, 5, 8, 13, 64, 130};
    std::vector<int> sizes(130);
    std::iota(sizes.begin(), sizes.end(), 1);
    sizes.insert(sizes.end(), {1000, 1024, 4096});
    return sizes;
}

Cluster cluster_of(int ranks, std::uint64_t seed) {
    const auto drawn = static_cast<int>((seed * 7 + static_cast<std::uint64_t>(ranks) * 13) % 1000);
    return {.ranks = ranks,
            .nodes = std::max(1, ranks / (1 + drawn % 37)),
            .packages = 1 + drawn % 3,
            .is_cyclic = drawn % 4 == 0};
}

void expect_sound_barrier(const Values& values) {
    Configuration configuration = configure(values);
    for (const int ranks : team_sizes()) {
        for (std::uint64_t seed = 0; seed < seeds(ranks > 130 ? 1 : 3); ++seed) {
            Simulator simulator(configuration, cluster_of(ranks, seed), shuffled, seed);
            ASSERT_EQ(simulator.plan().barrier.selection.chosen().front(), values.at("barrier"));
            ASSERT_NO_THROW(check_barrier(simulator, 3)) << ranks << " ranks, seed " << seed;
        }
    }
}

class SimulatedRadix : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(From1To8, SimulatedRadix, testing::Range(1, 9));

TEST_P(SimulatedRadix, DisseminationHoldsEveryRankUntilAllHaveEntered) {
    expect_sound_barrier({{"barrier", "dissemination"}, {"barrier_dissemination_radix", std::to_string(GetParam())}});
}

TEST_P(SimulatedRadix, TheTreeHoldsEveryRankUntilAllHaveEntered) {
    expect_sound_barrier({{"barrier", "tree"}, {"barrier_tree_radix", std::to_string(GetParam())}});
}

TEST_P(SimulatedRadix, DisseminationTakesTheFewestRoundsAlsoAtExactPowers) {
    Configuration configuration =
        configure({{"barrier", "dissemination"}, {"barrier_dissemination_radix", std::to_string(GetParam())}});
    for (int rounds = 1, reach = GetParam() + 1; reach <= 1024; ++rounds, reach *= GetParam() + 1) {
        for (const int extra : {0, 1}) {
            Simulator simulator(configuration, {.ranks = reach + extra}, in_rounds, 0);
            EXPECT_EQ(simulator.run([](Simulator::Rank& rank) { return rank.barrier(); }).nanoseconds, rounds + extra);
        }
    }
}

TEST(SimulatedBarrier, CentralHoldsEveryRankUntilAllHaveEntered) { expect_sound_barrier({{"barrier", "central"}}); }

TEST(SimulatedBarrier, HierarchicalHoldsEveryRankWithAnyChildAndGrouping) {
    expect_sound_barrier({{"barrier", "hierarchical"}});
    expect_sound_barrier({{"barrier", "hierarchical"},
                          {"barrier_hierarchical_leaders", "tree"},
                          {"barrier_hierarchical_grouping", "package"}});
    expect_sound_barrier({{"barrier", "hierarchical"},
                          {"barrier_hierarchical_leaders", "central"},
                          {"barrier_hierarchical_largest_group", "3"}});
}

TEST(SimulatedBarrier, PlantedFaultsAreCaughtAtEverySize) {
    for (const auto& [name, fault] : Values{{"short", "had entered it"}, {"mute", "is left behind"}}) {
        Configuration configuration =
            configure({{"mca_component_path", test::built::faulty_modules}, {"barrier", name}});
        for (const int ranks : team_sizes()) {
            if (ranks == 1) continue;
            Simulator simulator(configuration, cluster_of(ranks, 0), shuffled, 0);
            EXPECT_THAT(thrown_by<Error>([&] { check_barrier(simulator, 3); }), says(fault)) << ranks;
        }
    }
}

class SimulatedColl : public testing::TestWithParam<Values> {};
INSTANTIATE_TEST_SUITE_P(Components, SimulatedColl,
                         testing::Values(Values{{"coll", "direct"}, {"coll_direct_stage_size", "4K"}},
                                         Values{{"coll", "doubling"}, {"coll_doubling_halving_size", "50"}},
                                         Values{{"coll", "ring"}, {"coll_ring_segment_size", "200"}},
                                         Values{{"coll", "hierarchical"}},
                                         Values{{"coll", "hierarchical"},
                                                {"coll_hierarchical_grouping", "package"},
                                                {"coll_hierarchical_group", "ring"}},
                                         Values{{"coll", ""}}));

TEST_P(SimulatedColl, EveryCollectiveMatchesASerialReference) {
    Configuration configuration = configure(GetParam());
    for (const int ranks : {1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 31, 33, 65, 130}) {
        for (std::uint64_t seed = 0; seed < seeds(ranks < 10 ? 3 : 1) && (ranks < 20 || !test::is_sanitized); ++seed) {
            Cluster cluster = cluster_of(ranks, seed);
            cluster.nodes =
                GetParam().at("coll") == "direct" ? 1 : 1 + (ranks + static_cast<int>(seed)) % std::min(ranks, 5);
            const std::vector<CollCase> cases = awkward_cases(ranks, static_cast<std::size_t>(40'000 / ranks), seed);
            Simulator simulator(configuration, cluster, shuffled, seed, memory_for(cases));
            ASSERT_NO_THROW(check_coll(simulator, cases));
        }
    }
}

TEST(SimulatedCluster, TheDefaultCollectivesAreRightOnThousandsOfRanks) {
    if (test::is_sanitized) GTEST_SKIP() << "it is too slow under a sanitizer";
    Configuration configuration = configure({});
    for (const auto& [ranks, nodes] : {std::pair(1000, 37), std::pair(1024, 1024), std::pair(4096, 128)}) {
        std::vector<CollCase> cases = awkward_cases(ranks, ranks == 1000 ? 2100 : 340, 1);
        std::erase_if(cases, [](const CollCase& one) { return one.count() != 1 && one.count() != 165; });
        Simulator simulator(configuration, {.ranks = ranks, .nodes = nodes}, shuffled, 1, memory_for(cases));
        ASSERT_NO_THROW(check_coll(simulator, cases));
    }
}

TEST(SimulatedCluster, ACollThatIsWrongOnOddSizesIsCaught) {
    Configuration configuration = configure({{"mca_component_path", test::built::faulty_modules}, {"coll", "odd"}});
    const std::array cases = {CollCase(TENON_COLL_BROADCAST, 5, 4, 0), CollCase(TENON_COLL_BROADCAST, 5, 7, 0)};
    Simulator simulator(configuration, {.ranks = 5}, shuffled, 0, memory_for(cases));
    EXPECT_THAT(thrown_by<Error>([&] { check_coll(simulator, cases); }), says("broadcast of 7", "element 6"));
}

/// Seeded runs of calls. Most are one-way and have one root, so that some ranks can run far ahead. The counts lie
/// around the limits of `direct`: a slot's inline data, a control slot, an eager block, and an eager scatter.
std::vector<CollCase> one_way_runs(int ranks, std::size_t calls, std::uint64_t seed) {
    constexpr std::array<Operation, 6> one_way = {TENON_COLL_BROADCAST,      TENON_COLL_SCATTER,
                                                  TENON_COLL_REDUCE,         TENON_COLL_GATHER,
                                                  TENON_COLL_INCLUSIVE_SCAN, TENON_COLL_EXCLUSIVE_SCAN};
    const auto team = static_cast<std::size_t>(ranks);
    const std::size_t scattered = (32 << 10) / sizeof(Element) / team;
    const std::array<std::size_t, 11> counts = {1, 4, 5, 11, 165, 166, 400, 682, scattered, scattered + 1, 683};
    std::mt19937_64 random(seed * 1000 + team);
    std::vector<CollCase> cases;
    while (cases.size() < calls) {
        const Operation usual = one_way.at(random() % one_way.size());
        const auto root = static_cast<int>(random() % team);
        const std::size_t choices = std::array<std::size_t, 3>{2, 8, counts.size()}.at(random() % 3);
        for (std::uint64_t left = 1 + random() % 150; left > 0 && cases.size() < calls; --left) {
            const Operation operation = choices == counts.size() && random() % 4 == 0
                                            ? static_cast<Operation>(random() % framework::barrier_operation)
                                            : usual;
            std::size_t count = counts.at(random() % choices);
            if (CollCase::room(operation, ranks, count) > 3000 + 40'000 / team) count = 1;
            cases.emplace_back(operation, ranks, count, random() % 1'000'000).set_root(root);
        }
    }
    return cases;
}

class SimulatedGuest : public testing::TestWithParam<const char*> {
protected:
    /// Rank 0 broadcasts `size` bytes 200 times. Its peer keeps up for `in_step` calls, and then stays away until rank
    /// 0 is idle. Returns how many more calls rank 0 has ended by then.
    std::size_t lead_of_a_root(std::size_t size, std::size_t in_step, bool is_guest = true) {
        Simulator simulator(configuration, {.is_guest = is_guest}, {}, 0);
        std::size_t ended = 0;
        std::size_t lead = 0;
        const auto program = [&](Simulator::Rank& rank) -> utils::PolledCoroutine {
            for (std::size_t number = 0; number < calls; ++number) {
                if (number == in_step) co_await rank.barrier();
                if (number == in_step && rank.rank() == 1) {
                    co_await rank.pause(1e10);
                    lead = ended - in_step;
                }
                const std::string sent(size, static_cast<char>(number + 1));
                std::string data = rank.rank() == 0 ? sent : std::string(size, '\0');
                co_await rank.call(broadcast_of(data));
                if (data != sent) throw Error("broadcast " + std::to_string(number) + " is wrong");
                if (rank.rank() == 0) ++ended;
            }
        };
        simulator.run(program);
        return lead;
    }

    static Configuration with_growth_delay(const char* delay) {
        return configure({{"coll", GetParam()}, {"barrier", "^native"}, {"coll_direct_growth_delay", delay}});
    }

    static tenon_coll_call broadcast_of(std::string& data) {
        tenon_coll_call call{};
        call.operation = TENON_COLL_BROADCAST;
        call.input = call.output = data.data();
        call.size = data.size();
        call.element_size = 1;
        return call;
    }

    static constexpr std::size_t calls = 200;
    Configuration configuration = with_growth_delay("1h");
};
INSTANTIATE_TEST_SUITE_P(Components, SimulatedGuest, testing::Values("direct", "hierarchical"));

TEST_P(SimulatedGuest, LongRunsOfOneWayCallsMatchASerialReference) {
    for (const int ranks : {2, 3, 4, 5, 8, 17, 33, 130}) {
        for (std::uint64_t seed = 0; seed < seeds(ranks < 5 ? 2 : 1) && (ranks < 10 || !test::is_sanitized); ++seed) {
            Cluster cluster = cluster_of(ranks, seed);
            cluster.nodes = GetParam() == std::string("direct") ? 1 : std::min(1 + ranks / 3, 4);
            cluster.is_guest = true;
            const std::size_t length = ranks > 100 ? 140 : ranks > 10 || test::is_sanitized ? 400 : 2000;
            const std::vector<CollCase> cases = one_way_runs(ranks, length, seed);
            Simulator simulator(configuration, cluster, shuffled, seed, memory_for(cases));
            ASSERT_NO_THROW(check_coll(simulator, cases, 40));
        }
    }
}

TEST_P(SimulatedGuest, ARootEndsAtLeast48SmallBroadcastsOr24KiBBeforeItsPeerBeginsAndThenWaits) {
    for (const std::size_t size : {1U, 48U, 49U, 512U, 513U, 5000U, 8192U}) {
        for (std::size_t in_step = 0; in_step <= 80; in_step += test::is_sanitized ? 15 : 1) {
            const std::size_t lead = lead_of_a_root(size, in_step);
            ASSERT_TRUE(lead >= 48 || lead * size >= 24 << 10) << lead << " of " << size << " after " << in_step;
            ASSERT_LT(lead, calls - in_step) << size;
        }
    }
}

TEST_P(SimulatedGuest, RingsThatGrowAtEveryChanceMatchASerialReference) {
    Configuration impatient = with_growth_delay("0");
    for (const int ranks : {2, 3, 5}) {
        for (std::uint64_t seed = 0; seed < seeds(2); ++seed) {
            Cluster cluster = cluster_of(ranks, seed);
            cluster.nodes = 1;
            cluster.is_guest = true;
            const std::vector<CollCase> cases = one_way_runs(ranks, test::is_sanitized ? 400 : 2000, seed);
            // With the odd seeds, the memory runs out before the rings are at their largest.
            const std::size_t for_rings = seed % 2 == 0 ? 24 << 20 : 0;
            Simulator simulator(impatient, cluster, shuffled, seed, memory_for(cases) + for_rings);
            ASSERT_NO_THROW(check_coll(simulator, cases, 40));
        }
    }
}

TEST_P(SimulatedGuest, ARootWaitsAtOnceInALargerBroadcastOrInAnotherKindOfTeam) {
    EXPECT_EQ(lead_of_a_root(8193, 0), 0U);
    EXPECT_EQ(lead_of_a_root(8, 0, false), 0U);
}

TEST_P(SimulatedGuest, DataWithAnotherSignatureIsNeverRead) {
    for (const std::size_t size : {8U, 5000U}) {
        Simulator simulator(configuration, {.ranks = 3, .is_guest = true}, {}, 0);
        std::array data = {std::string(size, 'a'), std::string(size, 'b'), std::string(size, 'c')};
        const auto program = [&](Simulator::Rank& rank) {
            tenon_coll_call call = broadcast_of(data.at(static_cast<std::size_t>(rank.rank())));
            call.signature = rank.rank() == 2 ? 1 : 0;
            return rank.call(call);
        };
        EXPECT_THAT(thrown_by<Error>([&] { simulator.run(program); }), says("rank 2 is left behind"));
        EXPECT_EQ(data[1], std::string(size, 'a'));
        EXPECT_EQ(data[2], std::string(size, 'c'));
    }
}

// The table in docs/collectives.md, for 16 ranks and blocks that they divide.
TEST(SimulatedCluster, RoundsAndBytesAreAsDocumented) {
    struct Row {
        const char* component;
        Operation operation;
        std::size_t count;
        double rounds;
        double blocks_sent;
    };
    for (const Row& row :
         {Row{"doubling", TENON_COLL_BROADCAST, 16, 4, 4}, Row{"doubling", TENON_COLL_REDUCE, 16, 4, 1},
          Row{"doubling", TENON_COLL_ALLREDUCE, 16, 4, 4},
          Row{"doubling", TENON_COLL_ALLREDUCE, 1024, 8, 2 * 15.0 / 16},
          Row{"doubling", TENON_COLL_REDUCE_SCATTER, 16, 4, 15}, Row{"doubling", TENON_COLL_SCATTER, 16, 4, 15},
          Row{"doubling", TENON_COLL_ALLGATHER, 16, 4, 15}, Row{"doubling", TENON_COLL_ALLTOALL, 16, 4, 32},
          Row{"doubling", TENON_COLL_INCLUSIVE_SCAN, 16, 4, 4}, Row{"ring", TENON_COLL_BROADCAST, 16, 15, 1},
          Row{"ring", TENON_COLL_ALLREDUCE, 16, 30, 2 * 15.0 / 16}, Row{"ring", TENON_COLL_REDUCE_SCATTER, 16, 15, 15},
          Row{"ring", TENON_COLL_ALLGATHER, 16, 15, 15}, Row{"ring", TENON_COLL_GATHER, 16, 1, 1},
          Row{"ring", TENON_COLL_ALLTOALL, 16, 4, 15}}) {
        Configuration configuration = configure({{"coll", row.component}});
        const CollCase one(row.operation, 16, row.count, 0);
        Simulator simulator(configuration, {.ranks = 16}, in_rounds, 0, memory_for({&one, 1}));
        const Simulator::Cost cost = check_coll(simulator, {&one, 1});
        EXPECT_EQ(cost.nanoseconds, row.rounds) << row.component << ", " << one.describe();
        EXPECT_EQ(cost.most_bytes, row.blocks_sent * static_cast<double>(row.count * sizeof(Element)))
            << row.component << ", " << one.describe();
    }
}

}  // namespace
}  // namespace tenon::check
