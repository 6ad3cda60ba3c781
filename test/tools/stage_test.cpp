#include "test/support/command.hpp"

#include <sys/stat.h>

#include <map>
#include <random>

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using testing::_;

class Stage : public CommandTest {
protected:
    /// Four ranks, of which the even ones have the directory to0 and the odd ones to1.
    [[nodiscard]] Result stage(const std::string& source, const Words& prefix = {}) const {
        return run(prefix + job(4) +
                   Words{"sh", "-c", R"(exec "$0" stage "$1" to$((PMIX_RANK % 2)))", built::tenon, source});
    }

    /// Maps each entry under `folder` to its mode, and to the hash of its content or, for a symbolic link, its target.
    [[nodiscard]] std::map<std::string, std::string> survey(const std::string& folder) const {
        std::map<std::string, std::string> items;
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(scratch / folder)) {
            std::string content = entry.is_symlink() ? fs::read_symlink(entry).string() : "";
            if (!entry.is_symlink() && entry.is_regular_file())
                content = std::to_string(std::hash<std::string>()(read(entry)));
            items[entry.path().lexically_relative(scratch / folder)] =
                std::to_string(static_cast<int>(entry.symlink_status().permissions())) + ' ' + content;
        }
        return items;
    }

    [[nodiscard]] ino_t inode_of(const std::string& file) const {
        struct stat status{};
        EXPECT_EQ(::stat((scratch / file).c_str(), &status), 0);
        return status.st_ino;
    }

    std::string noise(std::size_t size) {
        std::string bytes(size, '\0');
        for (std::size_t index = 0; index < size; index += 1 + random() % 100)
            bytes[index] = static_cast<char>(random());
        return bytes;
    }

    std::mt19937 random{8};
};

TEST_F(Stage, NoFileLendsItsNewOwnersRightsAndADirectoryThatExistsKeepsItsMode) {
    fs::permissions(scratch.write("from/lib/tool", "x"), static_cast<fs::perms>(06755));
    fs::permissions(scratch / "from/lib", fs::perms::owner_all);
    scratch.folder("to0/lib");
    fs::permissions(scratch / "to0/lib", static_cast<fs::perms>(0775));
    EXPECT_EQ(stage("from/.").status, 0);
    EXPECT_EQ(fs::status(scratch / "to0/lib/tool").permissions(), static_cast<fs::perms>(0755));
    EXPECT_EQ(fs::status(scratch / "to0/lib").permissions(), static_cast<fs::perms>(0775));
    EXPECT_EQ(fs::status(scratch / "to1/lib").permissions(), fs::perms::owner_all);
    EXPECT_THAT(tenon({"stage", "from", "from/lib/out"}), exits(1, "", one_line("inside the source")));
}

TEST_F(Stage, WhatADeadJobHasLeftOnAFullDiskIsSweptAndAMountPointChangesNothing) {
    scratch.write("tree/a", "new");
    scratch.write("tree/z/b", "new");
    scratch.folder("small");
    scratch.write("big/tree/a", "old");
    scratch.folder("big/tree/z");
    const auto prefix = unshared("m", R"(mount -t tmpfs -o size=64k none small && mount -t tmpfs none big/tree/z &&
        cat /proc/sys/kernel/random/boot_id >small/.tenon-lease-dead && mkdir small/.tenon-lease-dead.work &&
        ! cat /dev/zero 2>/dev/null >small/.tenon-lease-dead.work/0)");
    if (!prefix) GTEST_SKIP() << "mount namespaces cannot be made";
    EXPECT_THAT(run(*prefix + Words{built::tenon, "stage", "tree", "small"}), exits(0, says("2 written"), _));
    EXPECT_THAT(run(*prefix + Words{built::tenon, "stage", "tree", "big"}), exits(1, "", says("another file system")));
    EXPECT_EQ(read(scratch / "big/tree/a"), "old");
}

TEST_F(Stage, ATreeArrivesWholeInEachDirectoryAndIsSkippedWhereItIsRight) {
    scratch.write("from/tree/big", noise(13'000'000));
    scratch.write("from/tree/sub/empty", "");
    scratch.folder("from/tree/hollow");
    fs::permissions(scratch.write("from/tree/sub/-a b\n\xff", "x"), static_cast<fs::perms>(0751));
    fs::create_symlink("../nowhere", scratch / "from/tree/link");
    EXPECT_THAT(stage("from/tree/"),
                exits(0, says("staged 4 files (12.4 MiB) in 2 directories", "8 written, 0 already"), _));
    EXPECT_THAT(stage("from/tree"), exits(0, says("0 written, 8 already right"), _));

    const ino_t untouched = inode_of("to0/tree/big");
    std::fstream(scratch / "to1/tree/big").seekp(5'000'000) << "damage";
    fs::permissions(scratch / "to0/tree/sub/empty", fs::perms::owner_read);
    fs::remove(scratch / "to0/tree/link");
    EXPECT_THAT(stage("from/."), exits(0, says("2 written, 6 already right"), _));
    EXPECT_EQ(inode_of("to0/tree/big"), untouched);
    EXPECT_EQ(survey("to0"), survey("from"));
    EXPECT_EQ(survey("to1"), survey("from"));
}

TEST_F(Stage, RandomChangesAlwaysEndInACopyOfTheSource) {
    for (int round = 0; round < 5; ++round) {
        for (int change = 0; change < 6; ++change) {
            const std::string name = "/tree/" + std::to_string(random() % 3) + '/' + std::to_string(random() % 3);
            const std::string content = noise((std::size_t{1} << 11 * (random() % 3)) + random() % 2 - 1);
            scratch.write("from" + name, content);
            if (random() % 2 == 0)
                scratch.write("to1" + name,
                              content.substr(0, content.size() / 2) + noise(content.size() - content.size() / 2));
        }
        ASSERT_EQ(stage("from/tree").status, 0);
        EXPECT_EQ(survey("to0"), survey("from"));
        EXPECT_EQ(survey("to1"), survey("from"));
    }
}

TEST_F(Stage, ItRunsAloneFollowsTheSourcesLinkAndKeepsWhatElseIsThere) {
    fs::create_symlink(scratch.write("real", "text"), scratch / "name");
    scratch.write("to/other", "kept");
    EXPECT_THAT(tenon({"stage", "--quiet", "name", "to"}), prints(""));
    EXPECT_FALSE(fs::is_symlink(scratch / "to/name"));
    EXPECT_EQ(read(scratch / "to/name") + read(scratch / "to/other"), "textkept");
    EXPECT_THAT(tenon({"stage", "to/name", "to"}), prints(says("0 written, 1 already right")));
}

TEST_F(Stage, AFailureIsSaidOnceAndChangesNothing) {
    const auto fails = [](const auto& message) {
        return exits(1, "", testing::ResultOf(lines_of, testing::ElementsAre(message, says("status 1"))));
    };
    EXPECT_THAT(stage("missing"), fails(says("rank 0 on ", "'missing'", "No such file")));
    scratch.write("tree/a", "new");
    scratch.write("tree/b", "new");
    scratch.write("to1/tree/b/precious", "");
    EXPECT_THAT(stage("tree"), fails(says("rank 1 on ", "'to1/tree/b' is a directory")));
    ASSERT_EQ(::mkfifo((scratch / "tree/pipe").c_str(), 0600), 0);
    EXPECT_THAT(stage("tree"), fails(says("'tree/pipe' is no file")));
    EXPECT_THAT(tenon({"stage", "tree"}), exits(2, "", one_line("SOURCE and DIRECTORY")));

    scratch.write("big", noise(9'000'000));
    if (const std::optional<Words> cramped = unshared("m", "mount -t tmpfs -o size=1m none to1")) {
        EXPECT_THAT(stage("big", *cramped), fails(says("rank 1 on ", "No space left")));
    }
    EXPECT_TRUE(fs::is_empty(scratch / "to0"));
}

TEST_F(Stage, AStagedComponentLoads) {
    ASSERT_EQ(stage(built::modules + "/tenon_barrier_vendor.so").status, 0);
    EXPECT_THAT(scenario(2, {"show", "?barrier"}, {"--mca", "mca_component_path", "to1", "--mca", "barrier", "vendor"}),
                prints("vendor\nvendor\n"));
}

}  // namespace
}  // namespace tenon::test
