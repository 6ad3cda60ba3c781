#include "tools/ps/proc_reader.hpp"

#include "base/node/node_control_block.hpp"
#include "mca_params/values.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/process_status.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;
using base::RankStatus;

/// Lists a folder and ignores errors, since a folder of /proc may vanish at any moment.
std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error))
        entries.push_back(entry->path());
    return entries;
}

class ProcessTree {
public:
    ProcessTree() {
        for (const fs::path& entry : entries_of("/proc")) {
            const auto process = static_cast<pid_t>(params::parse_integer(entry.filename().native()).value_or(0));
            const std::optional<utils::ProcessStatus> status = utils::ProcessStatus::of(process);
            if (!status) continue;
            children_[status->parent].push_back(process);
            if (status->is_stopped()) stopped_.insert(process);
        }
    }

    /// Returns the process and all its descendants.
    [[nodiscard]] std::vector<pid_t> family_of(pid_t process) const {
        std::vector family = {process};
        for (std::size_t next = 0; next < family.size(); ++next) {
            const auto found = children_.find(family[next]);
            if (found != children_.end()) family.insert(family.end(), found->second.begin(), found->second.end());
        }
        return family;
    }

    [[nodiscard]] bool is_stopped(pid_t process) const { return stopped_.contains(process); }

private:
    std::map<pid_t, std::vector<pid_t>> children_;
    std::set<pid_t> stopped_;
};

// Whether a descriptor's link may lead to a node's shared memory: a memfd, an unlinked file, or an O_TMPFILE file.
bool may_be_node_file(const fs::path& target) {
    const std::string name = target.filename();
    return name.ends_with(" (deleted)") &&
           (name.starts_with("memfd:tenon ") || name.starts_with("tenon-") || name.starts_with('#'));
}

/// Reads the rank statuses of each node control block that the process has open. Files in `seen` are skipped, and new
/// ones are added to it.
std::vector<std::vector<RankStatus>> control_blocks_of(pid_t process, std::size_t host_ranks,
                                                       std::set<std::pair<dev_t, ino_t>>& seen) {
    std::vector<std::vector<RankStatus>> control_blocks;
    for (const fs::path& link : entries_of("/proc/" + std::to_string(process) + "/fd")) {
        std::error_code ignored;
        struct stat status{};
        if (!may_be_node_file(fs::read_symlink(link, ignored)) || ::stat(link.c_str(), &status) != 0 ||
            !S_ISREG(status.st_mode) || !seen.emplace(status.st_dev, status.st_ino).second)
            continue;
        const utils::FileDescriptor file(::open(link.c_str(), O_RDONLY | O_CLOEXEC));
        if (file) control_blocks.push_back(base::NodeControlBlock::snapshot_in(file.get(), host_ranks));
    }
    return control_blocks;
}

// A process may have several runtimes, each with its own control block. The runtime in which a rank waits is shown.
void merge(const std::vector<RankStatus>& control_block, std::vector<RankStatus>& all) {
    for (const RankStatus& status : control_block) {
        const auto known = std::ranges::lower_bound(all, status.rank, {}, &RankStatus::rank);
        if (known != all.end() && known->rank == status.rank && known->activity == base::Activity::none)
            *known = status;
    }
}

}  // namespace

std::vector<RankStatus> read_rank_statuses(const std::map<int, pid_t>& processes) {
    const ProcessTree tree;
    std::vector<RankStatus> all;
    all.reserve(processes.size());
    for (const auto& [rank, process] : processes)
        all.push_back({rank, RankStatus::State::starting, base::Activity::none, {}});

    std::set<std::pair<dev_t, ino_t>> seen;
    std::set<int> stopped;
    for (const auto& [rank, process] : processes) {
        if (process <= 0) continue;
        for (const pid_t member : tree.family_of(process)) {
            if (tree.is_stopped(member)) stopped.insert(rank);
            for (const std::vector<RankStatus>& control_block : control_blocks_of(member, all.size(), seen))
                merge(control_block, all);
        }
    }
    for (RankStatus& one : all) {
        if (stopped.contains(one.rank)) one.state = RankStatus::State::stopped;
    }
    return all;
}

}  // namespace tenon::tools
