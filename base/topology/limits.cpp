#include "base/topology/limits.hpp"

#include "mca_params/values.hpp"
#include "utils/cgroups.hpp"
#include "utils/system_limits.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <system_error>
#include <vector>

namespace tenon::base {
namespace {

namespace fs = std::filesystem;
using utils::cgroups;

constexpr std::uint64_t largest_allowance = std::uint64_t{1} << 20;

std::vector<std::string> words_of(const fs::path& file) {
    std::ifstream input(file);
    std::vector<std::string> words;
    for (std::string word; input >> word;) words.push_back(word);
    return words;
}

/// Returns nothing for "max", for -1, and for a word that is missing.
std::optional<std::uint64_t> number_at(const std::vector<std::string>& words, std::size_t index) {
    const std::int64_t number = index < words.size() ? params::parse_integer(words[index]).value_or(-1) : -1;
    return number < 0 ? std::nullopt : std::optional(static_cast<std::uint64_t>(number));
}

std::optional<std::uint64_t> number_in(const fs::path& file) { return number_at(words_of(file), 0); }

std::optional<std::uint64_t> number_after(const std::vector<std::string>& words, std::string_view label) {
    return number_at(words, static_cast<std::size_t>(std::ranges::find(words, label) - words.begin()) + 1);
}

std::optional<MemoryRoom> room_in_cgroup(const fs::path& group) {
    const auto new_limit = number_in(group / "memory.max");
    const auto limit = new_limit ? new_limit : number_in(group / "memory.limit_in_bytes");
    if (!limit) return std::nullopt;
    const std::uint64_t used = number_in(group / (new_limit ? "memory.current" : "memory.usage_in_bytes")).value_or(0);

    // The page cache and the kernel's reclaimable caches count as used, but the kernel frees them on demand.
    const std::vector<std::string> statistics = words_of(group / "memory.stat");
    const std::string prefix = new_limit ? "" : "total_";
    const std::uint64_t cache = number_after(statistics, prefix + "active_file").value_or(0) +
                                number_after(statistics, prefix + "inactive_file").value_or(0) +
                                number_after(statistics, "slab_reclaimable").value_or(0);
    return MemoryRoom{*limit - std::min(*limit, used - std::min(used, cache)),
                      fmt::format("the memory limit of the job's cgroup ({})", utils::describe_size(*limit))};
}

struct CpuQuota {
    std::optional<double> cpus;
    fs::path group;
};

CpuQuota tightest_cpu_quota(const fs::path& root) {
    CpuQuota least;
    for (const fs::path& group : cgroups(root, "cpu")) {
        const std::vector<std::string> both = words_of(group / "cpu.max");
        const auto quota = both.empty() ? number_in(group / "cpu.cfs_quota_us") : number_at(both, 0);
        const auto period = both.empty() ? number_in(group / "cpu.cfs_period_us") : number_at(both, 1);
        if (!quota || !period || *period == 0) continue;
        const double cpus = static_cast<double>(*quota) / static_cast<double>(*period);
        if (!least.cpus || cpus < *least.cpus) least = {cpus, group};
    }
    return least;
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) { return tightest_cpu_quota(root).cpus; }

std::uint64_t cpu_quota_group(const fs::path& root) {
    struct stat status{};
    return ::stat(tightest_cpu_quota(root).group.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::string MemoryRoom::describe() const {
    return fmt::format("{} leaves room for {}", limited_by, utils::describe_size(bytes));
}

MemoryRoom memory_room(const fs::path& root) {
    MemoryRoom room{std::numeric_limits<std::uint64_t>::max(), "the machine"};
    const std::vector<std::string> machine = words_of(root / "proc/meminfo");
    if (const auto total = number_after(machine, "MemTotal:"))
        room.limited_by = fmt::format("the machine's memory ({})", utils::describe_size(*total * 1024));
    if (const auto available = number_after(machine, "MemAvailable:")) {
        room.bytes = (*available + number_after(machine, "SwapFree:").value_or(0)) * 1024;
    }
    for (const fs::path& group : cgroups(root, "memory")) {
        std::optional<MemoryRoom> in_group = room_in_cgroup(group);
        if (in_group && in_group->bytes < room.bytes) room = std::move(*in_group);
    }
    return room;
}

bool is_overcommit_strict() { return number_in("/proc/sys/vm/overcommit_memory") == 2; }

std::string why_not_mapped(int error) {
    std::string text = utils::with_limits(std::generic_category().message(error), utils::mapping_limit());
    for (const auto& [resource, option] : {std::pair(RLIMIT_AS, 'v'), std::pair(RLIMIT_DATA, 'd')}) {
        if (rlimit limit{}; ::getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            text += fmt::format("; `ulimit -{}` is {}", option, utils::describe_size(limit.rlim_cur));
    }
    if (is_overcommit_strict()) {
        const std::uint64_t kibibytes = number_after(words_of("/proc/meminfo"), "CommitLimit:").value_or(0);
        text += "; vm.overcommit_memory is 2, with a CommitLimit of " + utils::describe_size(kibibytes * 1024);
    }
    return text;
}

// The promises are read before the room. A page that is touched in between then counts twice, which is the safe error.
MemoryRoom MemoryBudget::room_for(std::uint64_t size, std::uint64_t ranks) const {
    for (bool is_exact = false;; is_exact = true) {
        const std::uint64_t promised = promised_ ? promised_(is_exact) : 0;
        MemoryRoom room = memory_room(root_);
        if (promised == 0) return room;
        room.bytes -= std::min(room.bytes, promised);
        room.limited_by +=
            fmt::format(", less {} that is allocated but not yet touched,", utils::describe_size(promised));
        if (is_exact || size <= room.bytes / ranks) return room;
    }
}

std::optional<MemoryRoom> MemoryBudget::check(std::uint64_t size, std::uint64_t ranks) const {
    MemoryRoom room = room_for(size, ranks);
    return size > room.bytes / ranks ? std::optional(std::move(room)) : std::nullopt;
}

// The allowances of a node's ranks add up to at most half of the memory that remains after this allocation.
std::optional<MemoryRoom> MemoryBudget::charge(std::uint64_t size, std::uint64_t ranks, std::uint64_t local_ranks,
                                               Clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    if (size <= allowance_ && now < expiry_) {
        allowance_ -= size;
        return std::nullopt;
    }
    allowance_ = 0;
    MemoryRoom room = room_for(size, ranks);
    if (size > room.bytes / ranks) return room;
    allowance_ = std::min((room.bytes - size * ranks) / 2 / local_ranks, largest_allowance);
    expiry_ = now + lifetime;
    return std::nullopt;
}

}  // namespace tenon::base
