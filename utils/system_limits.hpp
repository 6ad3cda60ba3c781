// Names the limits of the system, with their values, for error messages. Each function returns a phrase such as
// "`ulimit -n` is 64", or an empty string if there is no such limit. It is all inline, since components use it too.
#pragma once

#include "utils/cgroups.hpp"
#include "utils/file_descriptor.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <optional>

namespace tenon::utils {

/// One of the limits of `ulimit`.
struct Ulimit {
    decltype(RLIMIT_AS) resource;
    char option;
    rlim_t unit;
    const char* unit_name;

    /// The soft limit of a process, by default of this one. It is RLIM_INFINITY if that cannot be read.
    [[nodiscard]] rlim_t value(pid_t process = 0) const {
        rlimit limit{};
        return ::prlimit(process, resource, nullptr, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
    }

    [[nodiscard, gnu::cold]] std::string describe(pid_t process = 0) const {
        const rlim_t limit = value(process);
        if (limit == RLIM_INFINITY) return "";
        return std::string("`ulimit -") + option + "` is " + std::to_string(limit / unit) + unit_name;
    }
};

namespace ulimits {
inline constexpr Ulimit address_space{RLIMIT_AS, 'v', 1024, " KiB"};
inline constexpr Ulimit cpu_time{RLIMIT_CPU, 't', 1, " s"};
inline constexpr Ulimit data{RLIMIT_DATA, 'd', 1024, " KiB"};
inline constexpr Ulimit file_size{RLIMIT_FSIZE, 'f', 1024, " KiB"};
inline constexpr Ulimit open_files{RLIMIT_NOFILE, 'n', 1, ""};
inline constexpr Ulimit processes{RLIMIT_NPROC, 'u', 1, ""};
inline constexpr Ulimit stack{RLIMIT_STACK, 's', 1024, " KiB"};
}  // namespace ulimits

/// Joins the phrases that are not empty.
[[gnu::cold]] inline std::string list_limits(std::initializer_list<std::string> phrases) {
    std::string list;
    for (const std::string& phrase : phrases) list.append(list.empty() || phrase.empty() ? "" : ", ").append(phrase);
    return list;
}

/// Adds the limits in brackets, if there are any.
[[gnu::cold]] inline std::string with_limits(std::string text, const std::string& limits) {
    if (!limits.empty()) text.append(" (").append(limits).append(")");
    return text;
}

/// Returns nothing for a missing file, for "max", and for the huge number that stands for it in cgroups version 1.
[[gnu::cold]] inline std::optional<std::uint64_t> read_limit(const std::filesystem::path& file) {
    std::uint64_t number = 0;
    return std::ifstream(file) >> number && number < std::uint64_t{1} << 62 ? std::optional(number) : std::nullopt;
}

/// The lowest limit that one of `files` sets in one of `groups`, divided by `unit`.
[[gnu::cold]] inline std::string cgroup_limit(const std::vector<std::filesystem::path>& groups,
                                              std::initializer_list<const char*> files, std::uint64_t unit = 1,
                                              const char* unit_name = "") {
    std::uint64_t lowest = UINT64_MAX;
    std::string phrase;
    for (const std::filesystem::path& group : groups) {
        for (const char* file : files) {
            const std::uint64_t limit = read_limit(group / file).value_or(UINT64_MAX);
            if (limit < lowest) phrase = (group / file).string() + " is " + std::to_string(limit / unit) + unit_name;
            lowest = std::min(lowest, limit);
        }
    }
    return phrase;
}

/// vm.max_map_count, if this process has reached it, or nearly so.
[[gnu::cold]] inline std::string mapping_limit() {
    constexpr std::uint64_t freed_since = 64;
    const FileDescriptor maps(::open("/proc/self/maps", O_RDONLY | O_CLOEXEC));
    std::array<char, 1024> text{};
    std::uint64_t mappings = 0;
    for (ssize_t size = 0; (size = ::read(maps.get(), text.data(), text.size())) > 0;)
        mappings += static_cast<std::uint64_t>(std::count(text.begin(), text.begin() + size, '\n'));
    const std::uint64_t limit = read_limit("/proc/sys/vm/max_map_count").value_or(UINT64_MAX);
    return mappings + freed_since < limit ? "" : "vm.max_map_count is " + std::to_string(limit);
}

/// The limits that can make mmap or malloc fail in this process. A cgroup's is not among them: it kills instead.
[[gnu::cold]] inline std::string memory_limits() {
    const bool is_strict = read_limit("/proc/sys/vm/overcommit_memory") == 2U;
    return list_limits({ulimits::address_space.describe(), ulimits::data.describe(), mapping_limit(),
                        is_strict ? "vm.overcommit_memory is 2" : ""});
}

/// The limits on the number of processes and threads. Other processes count too, so none can be ruled out.
[[gnu::cold]] inline std::string process_limits() {
    return list_limits({cgroup_limit(cgroups("/", "pids"), {"pids.max"}), ulimits::processes.describe()});
}

/// The limits that can cause this errno.
[[gnu::cold]] inline std::string limits_behind(int code) {
    if (code == EMFILE) return ulimits::open_files.describe();
    if (code == EFBIG) return ulimits::file_size.describe();
    if (code == ENOMEM) return memory_limits();
    if (code != ENFILE) return "";
    const std::optional<std::uint64_t> files = read_limit("/proc/sys/fs/file-max");
    return files ? "fs.file-max is " + std::to_string(*files) : "fs.file-max is reached";
}

}  // namespace tenon::utils
