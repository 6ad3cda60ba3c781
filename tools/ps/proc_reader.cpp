#include "tools/ps/proc_reader.hpp"

#include "base/node/node_control_block.hpp"
#include "mca_params/values.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/process_status.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;
using base::RankStatus;

/// A folder of /proc may go at any moment.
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

    /// It and its descendants.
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

// A memfd, a file that had a name for a moment, or one that never had any.
bool may_be_node_file(const fs::path& target) {
    const std::string name = target.filename();
    return name.ends_with(" (deleted)") &&
           (name.starts_with("memfd:tenon ") || name.starts_with("tenon-") || name.starts_with('#'));
}

/// The boards that a process has open, but for those in `seen`.
std::vector<std::vector<RankStatus>> boards_of(pid_t process, std::set<std::pair<dev_t, ino_t>>& seen) {
    std::vector<std::vector<RankStatus>> boards;
    for (const fs::path& link : entries_of("/proc/" + std::to_string(process) + "/fd")) {
        std::error_code ignored;
        struct stat status{};
        if (!may_be_node_file(fs::read_symlink(link, ignored)) || ::stat(link.c_str(), &status) != 0 ||
            !S_ISREG(status.st_mode) || !seen.emplace(status.st_dev, status.st_ino).second)
            continue;
        const utils::FileDescriptor file(::open(link.c_str(), O_RDONLY | O_CLOEXEC));
        if (file) boards.push_back(base::NodeControlBlock::census_in(file.get()));
    }
    return boards;
}

// A process may have several runtimes, and the one that waits is the one to show.
void merge(const std::vector<RankStatus>& control_block, std::vector<RankStatus>& all) {
    if (control_block.size() != all.size()) return;
    for (std::size_t seat = 0; seat < all.size(); ++seat) {
        if (control_block[seat].rank == all[seat].rank && all[seat].activity == base::Activity::none)
            all[seat] = control_block[seat];
    }
}

}  // namespace

std::vector<RankStatus> look_in_on(const std::map<int, pid_t>& processes) {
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
            for (const std::vector<RankStatus>& control_block : boards_of(member, seen)) merge(control_block, all);
        }
    }
    for (RankStatus& one : all) {
        if (stopped.contains(one.rank)) one.state = RankStatus::State::stopped;
    }
    return all;
}

}  // namespace tenon::tools
