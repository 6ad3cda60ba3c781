#include "base/team/experiment_pairs.hpp"

#include "base/config/job_facts.hpp"
#include "test/support/property.hpp"

#include <map>
#include <random>

namespace tenon::base {
namespace {

/// A job whose calls take the given seconds on each side, with 5% noise, in blocks of 100 ms.
struct PlayedJob {
    PlayedJob(std::array<double, 2> costs, double seconds, BlockPairs::Options options, unsigned seed = 1)
        : random(seed) {
        options.block_time = std::chrono::milliseconds(100);
        options.random = [this] { return random(); };
        options.log = [this](std::uint64_t pair, const CallBlock& one, auto) { logged[pair].push_back(one); };
        BlockPairs pairs(options);
        for (block = pairs.start_over(); block.calls != CallBlock::endless && time < seconds;) {
            const double taken = static_cast<double>(block.calls) * costs.at(block.side) *
                                 std::lognormal_distribution(0.0, 0.05)(random);
            time += taken;
            block = pairs.next(block, BlockPairs::Seconds(taken));
        }
    }

    [[nodiscard]] bool has_ended() const { return block.calls == CallBlock::endless; }

    std::mt19937_64 random;
    CallBlock block{};
    double time = 0;
    std::map<std::uint64_t, std::vector<CallBlock>> logged;
};

BlockPairs::Options guarded(double guard = 0.1) { return {{}, guard, {false, true}, false, {}, {}}; }

TEST(BlockPairs, TheGuardDropsASideThatIsClearlySlowerWithinSeconds) {
    const PlayedJob job({1e-5, 1.5e-5}, 1000, guarded());
    EXPECT_TRUE(job.has_ended());
    EXPECT_EQ(job.block.side, 0U);
    EXPECT_LT(job.time, 3);
}

TEST(BlockPairs, ASideThatTakesSecondsForACallIsDroppedBeforeTheTestHasItsPairs) {
    const PlayedJob job({1e-5, 10}, 1000, guarded());
    EXPECT_TRUE(job.has_ended());
    EXPECT_EQ(job.logged.size(), 1U);
}

TEST(BlockPairs, TheGuardSparesASmallLossTheJobsOwnSettingsAndAnythingWhenItIsOff) {
    for (unsigned seed = 0; seed < 20; ++seed)
        EXPECT_FALSE(PlayedJob({1e-5, 1.03e-5}, 100, guarded(), seed).has_ended());
    EXPECT_FALSE(PlayedJob({1e-4, 1e-5}, 100, guarded()).has_ended());
    EXPECT_FALSE(PlayedJob({1e-5, 1e-4}, 100, guarded(0)).has_ended());
}

TEST(BlockPairs, AWeekLongJobLogsAFewThousandPairsEachWithBothSidesAndEqualCalls) {
    PlayedJob job({1e-5, 1e-5}, 7 * 86400, guarded(0));
    EXPECT_LT(job.logged.size(), 13000U);
    job.logged.erase(std::prev(job.logged.end()));
    for (const auto& [pair, blocks] : job.logged)
        ASSERT_TRUE(blocks.size() == 2 && blocks[0].side != blocks[1].side && blocks[0].calls == blocks[1].calls)
            << pair;
}

TEST(JobFacts, APythonJobIsKnownByItsScript) {
    using Command = std::vector<std::string>;
    EXPECT_EQ(program_of(Command{"/bin/lmp", "-in", "x"}), "lmp");
    EXPECT_EQ(program_of(Command{"/bin/python3.11", "-u", "-W", "ignore", "dir/train.py", "data"}), "train.py");
    EXPECT_EQ(program_of(Command{"python", "-m", "mpi4py", "solve.py"}), "solve.py");
    EXPECT_EQ(program_of(Command{"python3", "-m", "pack.main"}), "pack.main");
    EXPECT_EQ(program_of(Command{"python3", "-c", "print(1)"}), "python3");
    EXPECT_EQ(program_of(Command{"pythonic", "x"}), "pythonic");
}

}  // namespace
}  // namespace tenon::base
