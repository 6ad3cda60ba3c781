// Shared memory, waiting, and what a job leaves behind.
#include "test/support/command.hpp"
#include "utils/mapping.hpp"

#include <sys/sysinfo.h>

#include <csignal>
#include <fstream>
#include <random>

namespace tenon::test {
namespace {

using testing::_;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Lt;
using testing::SizeIs;

bool gives_huge_pages_only_on_request() {
    std::string policy;
    std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/shmem_enabled"), policy);
    const utils::Mapping memory = utils::Mapping::aligned(utils::huge_page, MAP_SHARED | MAP_ANONYMOUS);
    *memory.data() = std::byte{1};
    constexpr int collapse = 25;
    return policy.find("[never]") != std::string::npos && ::madvise(memory.data(), memory.size(), collapse) == 0;
}

class Resources : public CommandTest {
protected:
    static std::vector<int> numbers_in(const std::string& text) {
        std::vector<int> numbers;
        for (const std::string& line : lines_of(text)) numbers.push_back(std::stoi(line));
        return numbers;
    }

    const std::string three_whole = "3 whole\n3 whole\n3 whole\n";
};

TEST_F(Resources, LargeMessagesUseCrossMemoryAttachAfterARealProbe) {
    const Result result = scenario(3, {"large-messages", "3000000", "-"}, {"--mca", "mca_verbose", "1"});
    if (result.errors.find("does not work here") != std::string::npos) GTEST_SKIP() << result.errors;
    EXPECT_THAT(result, exits(0, three_whole, says("on rank 1: cross-memory attach reaches rank 0")));
}

TEST_F(Resources, WhereCrossMemoryAttachIsDeniedTheyAreCopiedAndItSaysWhyOnce) {
    for (const char* when : {"denied", "denied-later"}) {
        EXPECT_THAT(scenario(3, {"large-messages", "3000000", when}),
                    exits(0, three_whole, one_line("process_vm_readv: Operation not permitted", "copied")));
    }
}

TEST_F(Resources, RanksThatCannotSeeEachOtherMeetAtAFileThatIsGoneAtOnce) {
    const std::string folder = scratch.folder("shm");
    EXPECT_THAT(scenario(3, {"large-messages", "3000000", "opaque"},
                         {"--mca", "memory_directory", folder, "--mca", "mca_explain", "1"}),
                exits(0, three_whole, says("shared memory is in " + folder)));
    EXPECT_TRUE(std::filesystem::is_empty(folder));
    EXPECT_THAT(
        scenario(2, {"hello"}, {"--mca", "memory_backing", "file", "--mca", "memory_directory", folder + "/missing"}),
        exits(2, says("missing", "No such file", "memory_directory"), _));
}

TEST_F(Resources, SharedMemoryIsPrivateAndHasNoName) {
    EXPECT_THAT(scenario(2, {"backing"}), prints("600 0\n600 0\n"));
    EXPECT_THAT(scenario(2, {"backing"}, {"--mca", "memory_backing", "file"}), prints("600 0\n600 0\n"));
}

TEST_F(Resources, APairThatHasExchangedOneWordDoesNotCommitAWholeRing) {
    const Result result = scenario(12, {"word-for-each-pair"}, {"--mca", "transport_shm_ring_size", "1M"});
    EXPECT_THAT(numbers_in(result.output), ElementsAre(Lt(3))) << result;
}

TEST_F(Resources, ASmallDevShmServesTheDefaultsAndItsShortageIsAnError) {
    const std::optional<Words> container = unshared("m", "mount -t tmpfs -o size=64m none /dev/shm");
    if (!container) GTEST_SKIP() << "it needs a mount namespace";
    EXPECT_THAT(run(*container + job(4) + Words{built::scenario, "allocate", "40"}), prints("ok\n"));
    const Result result =
        run(*container + job(4, {"--mca", "memory_backing", "file"}) + Words{built::scenario, "allocate", "40", "10"});
    EXPECT_THAT(lines_of(result.output), ElementsAre(says("40 MiB", "/dev/shm", "64 MiB in all"), "ok")) << result;
}

TEST_F(Resources, AFullHeapNamesTheRequestTheLimitAndTheSettingAndDroppedMemoryIsReused) {
    const Result result = scenario(3, {"allocate", "6", "6", "9", "6"}, {"--mca", "memory_limit", "8M"});
    EXPECT_THAT(lines_of(result.output),
                ElementsAre("ok", "ok", says("9 MiB", "limit is 8 MiB", "memory_limit (command line)"), "ok"));
}

TEST_F(Resources, MoreThanTheMachineHasIsRefusedBeforeTheKernelKillsAnybody) {
    struct sysinfo machine{};
    ::sysinfo(&machine);
    const std::size_t most_of_it = ((machine.totalram + machine.totalswap) * machine.mem_unit >> 20) / 10 * 6;
    EXPECT_THAT(scenario(2, {"allocate", std::to_string(most_of_it)},
                         {"--mca", "memory_limit", std::to_string(most_of_it + 1) + "M"}),
                prints(one_line("2 ranks need", "leaves room for")));
}

TEST_F(Resources, SmallAllocationsStopAtTheLimitOfTheCgroup) {
    const std::optional<Words> container = unshared("m", "mount -t tmpfs none /sys/fs/cgroup");
    if (!container) GTEST_SKIP() << "it needs a mount namespace";
    const Result result = run(*container + job(2) + Words{built::scenario, "fill-cgroup"});
    EXPECT_THAT(lines_of(result.output), ElementsAre("40 arrays", says("2 ranks need 200 KiB", "cgroup"))) << result;
}

TEST_F(Resources, TheHeapFitsInsideTheLimitsOfTheProcess) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer needs all the address space";
    for (const std::string limit : {"-v 2000000", "-f 2000000"}) {
        EXPECT_THAT(run(Words{"sh", "-c", "ulimit " + limit + "; exec \"$@\"", "sh"} + job(2) +
                        Words{built::scenario, "allocate", "64"}),
                    prints("ok\n"));
    }
}

TEST_F(Resources, ALargeBlockGetsHugePagesUnlessTheyAreSwitchedOff) {
    if (!gives_huge_pages_only_on_request())
        GTEST_SKIP() << "this system's shared memory has huge pages always, or never";
    const Result result = scenario(2, {"huge-pages"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(numbers_in(result.output), AllOf(SizeIs(2), Each(testing::Ge(6 << 10))));
    EXPECT_THAT(scenario(2, {"huge-pages"}, {"--mca", "memory_huge_pages", "false"}), prints("0\n0\n"));
}

TEST_F(Resources, TheFilledPartsOfALargeArrayBecomeHugePages) {
    if (!gives_huge_pages_only_on_request())
        GTEST_SKIP() << "this system's shared memory has huge pages always, or never";
    const Result result = scenario(2, {"fill-huge-pages"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(numbers_in(result.output), AllOf(SizeIs(2), Each(Lt(16))));
}

TEST_F(Resources, MemoryGoesBackOnceAllHaveLetGo) {
    EXPECT_THAT(scenario(2, {"reclaim"}), prints("returned\nreturned\n"));
}

TEST_F(Resources, AFastSenderCannotExhaustMemoryEvenThroughARelay) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer keeps what is freed";
    for (const int ranks : {2, 3}) {
        const Result result = scenario(ranks, {"flood"});
        EXPECT_EQ(result.status, 0) << result;
        EXPECT_THAT(numbers_in(result.output), AllOf(SizeIs(ranks), Each(Lt(16))));
    }
}

TEST_F(Resources, ARankBlockedForSecondsUsesUnderFivePercentOfACpu) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer uses CPU of its own";
    EXPECT_THAT(numbers_in(scenario(5, {"idle"}).output), AllOf(SizeIs(4), Each(Lt(5))));
    EXPECT_THAT(numbers_in(scenario(2, {"idle"}).output), ElementsAre(Lt(5)));
}

TEST_F(Resources, ARankOf128NeedsAtMostTwiceTheMemoryOfOneOfTwo) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer needs too much memory";
    const int of_two = numbers_in(scenario(2, {"meet"}).output).at(0);
    EXPECT_THAT(numbers_in(scenario(128, {"meet"}).output), ElementsAre(Lt(2 * of_two)));
}

TEST_F(Resources, RanksKnowWhenTheyOutnumberTheirCpus) {
    const Words one_cpu = {"taskset", "-c", std::to_string(::sched_getcpu())};
    const Words explained = {built::scenario, "show", "mca_explain=1"};
    EXPECT_THAT(run(one_cpu + job(2) + explained).errors, says("more than its CPUs"));
    EXPECT_THAT(run(one_cpu + job(1) + explained).errors, testing::Not(says("more than its CPUs")));
    EXPECT_THAT(run(one_cpu + job(1) + Words{built::scenario, "workers"}), prints("1\n"));
}

TEST_F(Resources, AChildOfForkNeverWritesIntoItsParent) { EXPECT_THAT(scenario(2, {"fork"}), exits(0, "2\n2\n", _)); }

TEST_F(Resources, JobsAtTheSameTimeNeverCollide) {
    const Words command = job(3) + Words{built::scenario, "large-messages", "100000", "-"};
    Process first = start(command);
    Process second = start(command);
    EXPECT_THAT(run(command), prints(three_whole));
    EXPECT_THAT(first.finish(), prints(three_whole));
    EXPECT_THAT(second.finish(), prints(three_whole));
}

TEST_F(Resources, NothingIsLeftAfterSigkillAtAnyMoment) {
    environment["TENON_MCA_memory_directory"] = environment["TMPDIR"];
    environment["PMIX_MCA_gds"] = "^ds12";  // a common setting, under which PMIx would keep files
    std::mt19937 random(11);
    for (int round = 0; round < 24; ++round) {
        Process launcher = start(job(3) + Words{built::scenario, "toil"});
        const bool kills_a_rank = round % 3 == 0;
        ASSERT_TRUE(!kills_a_rank || eventually([&] { return !launcher.output().empty(); }));
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 40'000));
        ::kill(kills_a_rank ? numbers_in(launcher.output()).front() : launcher.id(), SIGKILL);

        const Result result = launcher.finish();
        EXPECT_NE(result.status, 0);
        for (const std::string& line : lines_of(result.output)) {
            EXPECT_TRUE(line.starts_with("error") || eventually([&] { return has_ended(std::stoi(line)); })) << line;
        }
        // A killed launcher's watchdog removes its folder.
        EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(environment["TMPDIR"]); })) << "round " << round;
    }
}

}  // namespace
}  // namespace tenon::test
