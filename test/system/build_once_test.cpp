#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <csignal>
#include <random>
#include <set>

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::_;
using testing::Each;
using testing::IsEmpty;

class BuildOnce : public CommandTest {
protected:
    static Words building(const std::string& how, const std::string& policy, const Words& directories,
                          const std::string& key = "k", const std::string& size = "5000") {
        return Words{built::scenario, "build", how, policy, key, size} + directories;
    }

    /// Returns the names of the temporary files and lock files that are left in a cache directory.
    [[nodiscard]] Words litter_in(const std::string& directory) const {
        Words litter;
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(scratch / directory)) {
            const std::string name = entry.path().filename();
            if (name.starts_with('.') || name.ends_with(".lock")) litter.push_back(name);
        }
        return litter;
    }

    [[nodiscard]] Json entries_in(const std::string& directory) const {
        return Json::parse(tenon({"cache", "--json", directory}).output).at("entries");
    }

    /// Matches a job in which every rank prints the same StagingFailed message.
    static auto fails_alike(int ranks, const testing::Matcher<const std::string&>& message) {
        const auto different_lines = [](const std::string& text) {
            const Words lines = lines_of(text);
            return std::pair(lines.size(), std::set(lines.begin(), lines.end()).size());
        };
        return exits(
            0, AllOf(says("StagingFailed: "), message, testing::ResultOf(different_lines, testing::Pair(ranks, 1))),
            "");
    }
};

TEST_F(BuildOnce, GroupsFollowTheDirectoryAndNotItsName) {
    fs::create_directory_symlink(scratch.folder("b"), scratch / "alias");
    EXPECT_THAT(scenario(5, {"groups", "a", "b", "./a/", "alias", "new/c"}),
                prints("leaders 01014\nroot brwwr\nnode bbwwb\n"));
    for (const char* directory : {"a", "b", "new/c"}) EXPECT_TRUE(fs::is_empty(scratch / directory));
}

TEST_F(BuildOnce, TheBuilderRunsAsOftenAsThePolicySaysForEverySubsetOfWarmCaches) {
    EXPECT_THAT(scenario(5, {"warm-subsets", "a", "b", "c"}), prints("16 cases\n"));
    EXPECT_THAT(scenario(2, {"warm-subsets", "d", "e"}), prints("12 cases\n"));
    EXPECT_THAT(litter_in("a"), IsEmpty());
}

TEST_F(BuildOnce, RanksThatAskForTheImpossibleAreToldWhy) {
    EXPECT_THAT(run(job(3) + building("well", "process", {"a", "b"})),
                exits(1, says("ranks 0 and 2 share the directory 'a'"), _));
    EXPECT_THAT(run(job(2) + building("disagree", "root", {"a"})), exits(1, says("different keys, 'k0' and 'k1'"), _));
}

TEST_F(BuildOnce, AFailureIsTheSameOnAllRanksAndLeavesNothing) {
    for (const auto& [how, cause] :
         {std::pair("throw", "planted"), {"fail", "returned 3"}, {"forget", "no regular file"}}) {
        for (const char* policy : {"root", "node"})
            EXPECT_THAT(run(job(3) + building(how, policy, {"a", "b"})),
                        fails_alike(3, says("rank 0 on ", "'k'", cause)));
    }
    scratch.write("file", "");
    EXPECT_THAT(run(job(3) + building("well", "root", {"a", "file/c"})),
                fails_alike(3, says("rank 1 on ", "Not a directory")));
    EXPECT_THAT(run(job(2) + building("well", "root", {"a", "/proc/self"})),
                fails_alike(2, says("rank 1 on ", "cannot make the directory '/proc/self/")));
    EXPECT_THAT(litter_in("a"), IsEmpty());
    EXPECT_THAT(entries_in("a"), IsEmpty());
    EXPECT_THAT(run(job(3) + building("well", "root", {"a", "b"})), prints("built 100\n"));
}

TEST_F(BuildOnce, AFullDiskIsAnErrorEvenIfTheBuilderDoesNotNotice) {
    const std::optional<Words> cramped = unshared("m", "mount -t tmpfs -o size=1m none " + scratch.folder("small"));
    if (!cramped) GTEST_SKIP() << "it needs a mount namespace";
    for (const Words& directories : {Words{"small", "a"}, Words{"a", "small"}})
        EXPECT_THAT(run(*cramped + job(3) + building("well", "root", directories, "k", "9000000")),
                    fails_alike(3, says("No space left")));
}

TEST_F(BuildOnce, AReadOnlyCacheServesTheKeysThatItHas) {
    const std::optional<Words> frozen =
        unshared("m", "mount --bind -o ro " + scratch.folder("a") + ' ' + scratch.folder("a"));
    if (!frozen) GTEST_SKIP() << "it needs a mount namespace";
    ASSERT_THAT(run(job(1) + building("well", "root", {"a"})), prints("built 1\n"));
    for (const char* policy : {"root", "node"}) {
        EXPECT_THAT(run(*frozen + job(3) + building("well", policy, {"a"})), prints("built 000\n"));
        EXPECT_THAT(run(*frozen + job(3) + building("well", policy, {"a"}, "new")), fails_alike(3, says("Read-only")));
    }
    EXPECT_THAT(run(*frozen + job(2) + building("well", "root", {"b", "a"})), prints("built 00\n"));
}

TEST_F(BuildOnce, AShortFileIsNotPublishedEvenIfTheDiskHasRoomAgain) {
    const std::optional<Words> cramped = unshared("m", "mount -t tmpfs -o size=1m none " + scratch.folder("small"));
    if (!cramped) GTEST_SKIP() << "it needs a mount namespace";
    EXPECT_THAT(run(*cramped + job(2) + building("tidy", "root", {"small"}, "k", "700000")),
                fails_alike(2, says("No space left")));
}

TEST_F(BuildOnce, PruningSparesWhatARunningJobHasBeenHanded) {
    ASSERT_THAT(run(building("well", "root", {"a"}, "idle")), prints("built 1\n"));
    Process user = start(job(2) + building("open-late", "root", {"a"}));
    ASSERT_TRUE(eventually([&] { return user.output() == "handed\nhanded\n"; }));
    EXPECT_THAT(tenon({"cache", "--prune-size", "0", "a"}),
                exits(0, says("'idle'\nremoved 1 entry"), one_line("'k' stays")));
    scratch.write("go", "");
    EXPECT_THAT(user.finish(), prints("handed\nhanded\nbuilt 10\n"));
    EXPECT_THAT(tenon({"cache", "--prune-size", "0", "a"}), prints(says("'k'\nremoved 1 entry")));
}

TEST_F(BuildOnce, AKilledBuilderBlocksNobodyAndItsLitterIsSweptUp) {
    EXPECT_EQ(run(job(2) + building("die", "root", {"a"})).status, 137);
    EXPECT_THAT(entries_in("a"), IsEmpty());
    EXPECT_THAT(litter_in("a"), testing::Not(IsEmpty()));
    const std::string foreign = scratch.write("a/.tenon-lease-foreign", "another kernel\n3\n");
    fs::last_write_time(scratch.write("a/.tenon-lease-old", "another kernel\n3\n"),
                        fs::last_write_time(foreign) - std::chrono::hours(2));
    EXPECT_THAT(run(job(2) + building("well", "root", {"a"})), prints("built 10\n"));
    EXPECT_THAT(litter_in("a"), testing::ElementsAre(".tenon-lease-foreign"));
}

TEST_F(BuildOnce, ASecondJobWaitsForALiveBuildAndBuildsNothing) {
    Process first = start(job(2) + building("linger", "root", {"a", "b"}));
    ASSERT_TRUE(eventually([&] { return first.output() == "building\n"; }));
    Process second = start(job(2) + building("well", "root", {"a", "b"}));
    ASSERT_TRUE(eventually([&] { return tenon({"ps"}).output.find("another job's build") != std::string::npos; }));
    scratch.write("go", "");
    EXPECT_THAT(first.finish(), prints("building\nbuilt 10\n"));
    EXPECT_THAT(second.finish(), prints("built 00\n"));
}

TEST_F(BuildOnce, ADamagedEntryIsReplacedFromAGoodOneOrElseRebuilt) {
    const Words command = job(2) + building("well", "root", {"a", "b"});
    ASSERT_THAT(run(command), prints("built 10\n"));
    const fs::path file = entries_in("a").at(0).at("file").get<std::string>();
    const auto flip_a_byte = [](const fs::path& path) { std::fstream(path).seekp(4000) << '\xee'; };
    for (const auto& damage : std::vector<std::function<void()>>{
             [&] { flip_a_byte(file); }, [&] { fs::resize_file(file, 0); }, [&] { fs::remove(file); },
             [&] { fs::remove(file.parent_path() / "record"); },
             [&] { fs::resize_file(file.parent_path() / "key", 0); }}) {
        damage();
        EXPECT_THAT(run(command), prints("built 00\n"));
    }
    flip_a_byte(file);
    flip_a_byte(entries_in("b").at(0).at("file").get<std::string>());
    EXPECT_THAT(run(command), prints("built 10\n"));
}

TEST_F(BuildOnce, AnyKeyStaysInsideTheDirectoryAndAFileMayBeEmpty) {
    for (const std::string& key : Words{"", "../../escape", "/etc/x", "a\nb\xff", std::string(50'000, 'k')})
        EXPECT_THAT(run(job(2) + building("well", "root", {"in/a", "in/b"}, key, "0")), prints("built 10\n"));
    EXPECT_EQ(entries_in("in/b").size(), 5U);
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch / "in"), {}), 2);
}

TEST_F(BuildOnce, AFileSystemThatShowsFilesLateIsWaitedForUpToALimit) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer must be loaded first";
    const Words preload = {"-x", "LD_PRELOAD=" + built::tests + "/late_files.so"};
    const Words late = preload + Words{"-x", "LATE_MS=400"};
    const Words never = preload + Words{"-x", "LATE_MS=3600000", "--mca", "stage_timeout", "20ms"};
    const Words directories = {scratch / "shared/a"};
    EXPECT_THAT(run(job(3, late) + building("well", "root", directories)), prints("built 100\n"));
    EXPECT_THAT(run(job(3, never) + building("well", "root", directories)),
                fails_alike(3, says("stage_timeout (20ms)")));
}

TEST_F(BuildOnce, AKillAtAnyMomentLeavesNoWrongFileAndBlocksNoLaterRun) {
    std::mt19937 random(8);
    const char* const runs = std::getenv("FAULT_RUNS");
    for (int round = 0; round < std::stoi(runs == nullptr ? "8" : runs); ++round) {
        const std::string key = std::to_string(round);
        const std::string policy = round % 3 == 0 ? "node" : "root";
        Process doomed = start(job(3) + building("tell", policy, {"a", "b"}, key, "6000000"));
        ASSERT_TRUE(eventually([&] { return lines_of(doomed.output()).size() >= 3; }));
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 70'000));
        const pid_t rank = std::stoi(lines_of(doomed.output()).at(random() % 3).substr(8));
        if (round % 2 == 0) {
            ::kill(doomed.id(), SIGKILL);
        } else if (!has_ended(rank)) {
            ::kill(rank, SIGKILL);
        }
        EXPECT_THAT(doomed.finish().output, testing::Not(says("WRONG")));
        for (const char* directory : {"a", "b"}) {
            for (const Json& entry : fs::exists(scratch / directory) ? entries_in(directory) : Json::array())
                EXPECT_EQ(entry["bytes"], 6'000'000);
        }
        EXPECT_THAT(run(job(3) + building("well", policy, {"a", "b"}, key, "6000000")),
                    prints(testing::MatchesRegex("built [01][01]0\n")));
        for (const char* directory : {"a", "b"}) std::ignore = tenon({"cache", "--prune-size", "0", directory});
    }
}

TEST_F(BuildOnce, ALargeFileIsStreamed) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer has memory of its own";
    const Result result =
        scenario(2, {"build-huge", std::getenv("TENON_TEST_HUGE") == nullptr ? "130" : "4200", "a", "b"});
    ASSERT_THAT(result, prints(testing::MatchesRegex("[0-9]+\n[0-9]+\n")));
    for (const std::string& kibibytes : lines_of(result.output)) EXPECT_LT(std::stol(kibibytes), 32 << 10);
}

TEST_F(BuildOnce, AKeyChangesWithEachInput) {
    const auto compiler_of_version = [&](const std::string& version) {
        fs::permissions(scratch.write("cc", "#!/bin/sh\necho " + version), fs::perms::owner_all);
    };
    const auto key_of = [&](const Words& inputs) { return run(Words{built::scenario, "show-key"} + inputs).output; };
    compiler_of_version("1");
    std::set<std::string> keys = {key_of({"s", "./cc", "-a", "-b"}), key_of({"s", "./cc", "-a", "-b"}),
                                  key_of({"t", "./cc", "-a", "-b"}), key_of({"s", "./cc", "-a -b"})};
    compiler_of_version("2");
    keys.insert(key_of({"s", "./cc", "-a", "-b"}));
    EXPECT_THAT(keys, AllOf(testing::SizeIs(4), Each(says("./cc for "))));
    EXPECT_THAT(key_of({"s", "env ./cc"}), says("env ./cc for "));
    fs::copy(scratch / "cc", scratch / "my cc");
    EXPECT_THAT(key_of({"s", "./my cc"}), says("./my cc for "));
    EXPECT_THAT(key_of({"s", "./missing"}), says("'./missing'", "No such file"));
}

TEST_F(BuildOnce, TheCommandListsAndPrunesByAgeAndBySize) {
    for (const std::string days : {"1", "2", "3", "40"}) {
        ASSERT_THAT(run(building("well", "root", {"a"}, days + " days")), prints("built 1\n"));
        const fs::path record =
            fs::path(entries_in("a").at(0).at("file").get<std::string>()).replace_filename("record");
        fs::last_write_time(record, fs::last_write_time(record) - std::chrono::days(std::stoi(days)));
    }
    scratch.write("a/tenon-cache-2/kept", "");
    EXPECT_THAT(tenon({"cache", "a"}), prints(testing::ContainsRegex("'1 days'.*'40 days'\n4 entries, 19.53 KiB\n")));
    EXPECT_THAT(tenon({"cache", "--prune-age", "30d", "a"}), prints(says("'40 days'\nremoved 1 entry")));
    ASSERT_THAT(run(building("well", "root", {"a"}, "3 days")), prints("built 0\n"));
    EXPECT_THAT(tenon({"cache", "--prune-size", "10000", "a"}), prints(says("'2 days'\nremoved 1 entry")));
    EXPECT_TRUE(fs::exists(scratch / "a/tenon-cache-2/kept"));
    for (const Words& wrong :
         {Words{"missing"}, Words{"--prune-age", "soon", "a"}, Words{"--prune-size", "-1", "a"}, Words{}})
        EXPECT_THAT(tenon(Words{"cache"} + wrong), exits(2, "", one_line("tenon: ")));
}

// The hashes are those that xxh128sum prints.
TEST_F(BuildOnce, AnEntryOfFormatOneOpens) {
    const std::string entry = "a/tenon-cache-1/04c37d9993e28be6a921e3704fda881d/";
    scratch.write(entry + "key", "k");
    scratch.write(entry + "record", "size 2\nxxh128 b519c2793d8967669093381c8763d62e\n");
    fs::permissions(scratch.write(entry + "file", std::string("\0\7", 2)), static_cast<fs::perms>(0751));
    EXPECT_THAT(run(building("throw", "root", {"a"}, "k", "2")), prints("built 0\n"));
}

TEST_F(BuildOnce, TheExampleCompilesItsExpressionOnce) {
    environment.erase("CXX");
    if (run({"sh", "-c", "command -v c++"}).status != 0) GTEST_SKIP() << "it needs c++";
    const auto integral_of = [&](const std::string& expression) {
        return run(job(3) + Words{built::integrate, "a", expression});
    };
    EXPECT_THAT(integral_of("4 / (1 + x * x)"), prints("3.141592654, compiled once\n"));
    EXPECT_THAT(integral_of("4 / (1 + x * x)"), prints("3.141592654, from the cache\n"));
    EXPECT_THAT(integral_of("nonsense(x)"), exits(1, "", says("nonsense", "declared")));
    EXPECT_THAT(integral_of("0; }"), exits(1, "", says("no arithmetic")));
}

}  // namespace
}  // namespace tenon::test
