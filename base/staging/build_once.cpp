// Implements build_once. Ranks that see the same cache directory form a group, whose lowest rank is its leader. Only
// leaders write to a cache:
//
//     1. Each leader looks for the entry in its cache.
//     2. A leader that lacks the entry builds it. With BuildOn::root, only rank 0 builds, and only if no leader has
//        the entry. The file is then copied to the leaders that lack it.
//     3. The other ranks wait until they can see their leader's entry.
#include <tenon/build_once.hpp>

#include "base/progress/engine.hpp"
#include "base/progress/lost_errors.hpp"
#include "base/staging/cache.hpp"
#include "base/staging/copy_tree.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon {
namespace {

using base::Path;
using Builder = detail::FunctionRef<void(const Path&)>;

/// Collective. Checks that all ranks have passed the same key and `build_on`, and returns each rank's leader.
std::vector<int> form_groups(const base::StagingGroup& group, const BuildOptions& options) {
    struct BuildRequest {
        base::Digest key;
        std::uint64_t key_size;
        std::uint64_t build_on;
    };
    const std::vector<BuildRequest> requests = group.team().allgather(
        BuildRequest{base::Digest::of(options.key), options.key.size(), static_cast<std::uint64_t>(options.build_on)});
    for (int rank = 0; const BuildRequest& request : requests) {
        if (request.key_size > base::Cache::longest_key)
            throw UsageError(
                fmt::format("the key of rank {} has {} bytes, and the limit is 16 MiB. build_key makes a short one",
                            rank, request.key_size));
        if (request.build_on != requests.front().build_on)
            throw UsageError(fmt::format("ranks 0 and {} give build_once different values of build_on", rank));
        if (request.key != requests.front().key) {
            const std::string first = group.share(options.key, 0);
            throw UsageError(
                fmt::format("ranks 0 and {} give build_once different keys, {} and {}. Split the team by key", rank,
                            utils::quote(first), utils::quote(group.share(options.key, rank))));
        }
        ++rank;
    }
    std::vector<int> leaders = group.leaders_of(options.directory, true);
    for (int rank = 0; const int leader : leaders) {
        if (options.build_on == BuildOn::process && leader != rank) {
            throw UsageError(fmt::format(
                "with BuildOn::process every rank builds for itself, but ranks {} and {} share the directory {}. "
                "Give each its own, or use BuildOn::node",
                leader, rank, utils::quote(group.share(options.directory, rank))));
        }
        ++rank;
    }
    return leaders;
}

// One call of build_once on one rank.
class Build {
public:
    Build(const Team& team, const BuildOptions& options)
        : group_(team),
          options_(options),
          leaders_(form_groups(group_, options)),
          is_leader_(leaders_[static_cast<std::size_t>(team.rank())] == team.rank()),
          cache_(options.directory),
          name_(base::Cache::name_of(options.key)) {}

    Path run(Builder builder) {
        bool was_warm = false;
        group_.together([&] {
            if (!is_leader_) return;
            base::make_folders(cache_.folder());
            base::Lease::sweep(cache_.folder());
            cache_.keep_in_use(name_);
            cache_.note_use(name_);
            digest_ = cache_.check(name_);
            was_warm = digest_.has_value();
            if (!digest_ && options_.build_on != BuildOn::root) build(builder);
        });
        if (options_.build_on == BuildOn::root) build_and_distribute(builder);

        group_.together([&] {
            if (was_warm && !cache_.seems_whole(name_)) throw Error("its entry has been pruned meanwhile. Try again");
        });

        // One rank on each node reads and verifies the file, which also loads it into that node's page cache.
        group_.together([&] {
            if (is_leader_) return cache_.note_use(name_);
            const bool reads = group_.is_first_on_node(leaders_);
            group_.await_file(cache_.folder(),
                              [&] { return reads ? cache_.check(name_).has_value() : cache_.seems_whole(name_); });
        });
        return cache_.file_of(name_);
    }

private:
    // Waits for the entry lock, then checks whether another job has built the entry meanwhile. No collective call is
    // made while the lock is held, so two jobs cannot deadlock.
    [[nodiscard]] std::unique_ptr<base::Cache::Lock> lock_entry() {
        std::unique_ptr<base::Cache::Lock> lock;
        group_.await([&] { return (lock = cache_.try_lock(name_)) != nullptr; });
        digest_ = cache_.check(name_);
        return lock;
    }

    void build(Builder builder) {
        const auto lock = lock_entry();
        if (digest_) return;
        const base::TempDir temp_dir(cache_.folder());
        const Path output = temp_dir / "build" / "file";
        base::make_folders(output.parent_path());
        const std::string subject = "the builder of " + utils::quote(options_.key);
        try {
            errno = 0;
            builder(output);
            // These codes mean that the builder's last failed system call was a write that ran out of space, and that
            // the builder ignored the failure.
            if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) base::fail_on_file("write", output);
        } catch (...) {
            throw Error(subject + " has failed: " + base::message_of(std::current_exception()));
        }
        const std::optional<struct stat> status = base::status_of(output);
        if (!status || !S_ISREG(status->st_mode)) throw Error(subject + " has left no regular file at its output");
        require_room_left(temp_dir);
        digest_ = cache_.publish(options_.key, temp_dir, output);
    }

    // A builder may have run out of space without noticing, and left a truncated file. So test that the disk still has
    // space, before the builder's scratch files are removed and free some.
    static void require_room_left(const base::TempDir& temp_dir) {
        const base::File probe(temp_dir / "probe", O_WRONLY | O_CREAT);
        probe.write_text(std::string(4096, '.'));
        probe.sync();
    }

    void build_and_distribute(Builder builder) {
        const std::vector<bool> has_copy = group_.team().allgather(digest_.has_value());
        const auto first_copy = std::ranges::find(has_copy, true);
        const int source = first_copy == has_copy.end() ? 0 : static_cast<int>(first_copy - has_copy.begin());
        if (first_copy == has_copy.end()) {
            group_.together([&] {
                if (group_.rank() == source) build(builder);
            });
        }
        std::vector<int> ranks = {source};
        for (int rank = 0; rank < group_.team().size(); ++rank) {
            const auto index = static_cast<std::size_t>(rank);
            if (leaders_[index] == rank && !has_copy[index] && rank != source) ranks.push_back(rank);
        }
        if (ranks.size() == 1) return;
        group_.together([&] {
            if (const Team subgroup = group_.team().subset(ranks)) distribute(base::StagingGroup(subgroup));
        });
    }

    void distribute(const base::StagingGroup& subgroup) {
        const bool receives = subgroup.rank() != 0;
        std::optional<base::TempDir> temp_dir;
        subgroup.together([&] {
            if (receives) base::make_folders(temp_dir.emplace(cache_.folder()) / "received");
        });
        base::Digest expected = digest_.value_or(base::Digest());
        subgroup.team().broadcast(expected, 0);
        base::copy_tree(subgroup, {0, cache_.file_of(name_), receives ? *temp_dir / "received" : Path()});
        if (!receives) return;

        const Path file = *temp_dir / "received" / "file";
        if (base::Cache::digest_of(base::File(file)) != expected)
            throw Error("the file that it has received has another hash than its source's");
        const auto lock = lock_entry();
        if (!digest_) digest_ = cache_.publish(options_.key, *temp_dir, file);
    }

    base::StagingGroup group_;
    const BuildOptions& options_;
    std::vector<int> leaders_;
    bool is_leader_;
    base::Cache cache_;
    std::string name_;
    std::optional<base::Digest> digest_;  // set on a leader whose cache has the entry
};

}  // namespace

BuildRole build_role(const Team& team, const BuildOptions& options) {
    const std::vector<int> leaders = form_groups(base::StagingGroup(team), options);
    if (leaders[static_cast<std::size_t>(team.rank())] != team.rank()) return BuildRole::waiter;
    return options.build_on == BuildOn::root && team.rank() != 0 ? BuildRole::receiver : BuildRole::builder;
}

Path detail::build_once(const Team& team, const BuildOptions& options, Builder builder) {
    return Build(team, options).run(builder);
}

}  // namespace tenon
