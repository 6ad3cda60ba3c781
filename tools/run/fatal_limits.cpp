#include "tools/run/fatal_limits.hpp"

#include "utils/pages.hpp"
#include "utils/system_limits.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace tenon::tools {
namespace {

// The status with which the dynamic loader gives up.
constexpr int cannot_load = 127;

std::optional<std::uint64_t> oom_kills_in(const std::filesystem::path& file) {
    std::ifstream input(file);
    std::string label;
    for (std::uint64_t count = 0; input >> label >> count;) {
        if (label == "oom_kill") return count;
    }
    return std::nullopt;
}

std::uint64_t oom_kills_of_machine() { return oom_kills_in("/proc/vmstat").value_or(0); }

// In version 1, a process that has ended shows no cgroup, so the launcher's are taken too.
std::string explain_oom_kill(pid_t process) {
    std::vector<std::filesystem::path> groups = utils::cgroups("/", "memory");
    std::ranges::copy(utils::cgroups("/", "memory", std::to_string(process)), std::back_inserter(groups));
    std::string limit = utils::cgroup_limit(groups, {"memory.max", "memory.limit_in_bytes"}, 1 << 20, " MiB");
    if (limit.empty()) {
        limit = "the machine has " +
                utils::describe_size(static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) * utils::page_size()) +
                ", and a rank's own container may have less";
    }
    return ". The kernel has killed a process for lack of memory, probably this one: " + limit;
}

// The system call tells more than the C library's waitid. The time includes that of the process's children.
double cpu_seconds_of(pid_t process) {
    siginfo_t information{};
    rusage usage{};
    ::syscall(SYS_waitid, P_PID, process, &information, WEXITED | WNOHANG | WNOWAIT, &usage);
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

// The kernel enforces the limit by samples, which on a busy machine stray from the time that it reports. With each
// SIGXCPU it also adds a second to the soft limit.
std::string explain_cpu_time(pid_t process, int signal) {
    rlimit limit{};
    if (::prlimit(process, RLIMIT_CPU, nullptr, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return "";
    const rlim_t seconds = signal == SIGXCPU ? std::max<rlim_t>(limit.rlim_cur, 1) - 1 : limit.rlim_max;
    const double used = cpu_seconds_of(process);
    if (used < static_cast<double>(seconds) / 2) return "";
    return fmt::format(". It has used {:.1f} s of CPU time, and `ulimit -t` is {} s", used, seconds);
}

// Only those that are tighter than is usual.
std::string explain_crash(pid_t process) {
    using namespace utils::ulimits;
    constexpr rlim_t usual_stack = 8 << 20;
    constexpr rlim_t usual_files = 1024;
    const std::string limits =
        utils::list_limits({address_space.describe(process), data.describe(process),
                            stack.value(process) < usual_stack ? stack.describe(process) : "",
                            open_files.value(process) < usual_files ? open_files.describe(process) : ""});
    return limits.empty() ? "" : ". A limit may be the cause: " + limits;
}

}  // namespace

FatalLimits::FatalLimits() : earlier_oom_kills_(oom_kills_of_machine()) {}

// A wrapper script passes its program's signal on as a status.
std::string FatalLimits::explain(pid_t process, RankProcess::Ending ending) const {
    const int signal = ending.status() - 128;
    if (signal == SIGKILL || signal == SIGXCPU) {
        const bool may_lack_memory = signal == SIGKILL && oom_kills_of_machine() > earlier_oom_kills_;
        return explain_cpu_time(process, signal) + (may_lack_memory ? explain_oom_kill(process) : "");
    }
    if (signal == SIGSEGV || signal == SIGABRT || ending.status() == cannot_load) return explain_crash(process);
    const std::string limit = signal == SIGXFSZ ? utils::ulimits::file_size.describe(process) : "";
    return limit.empty() ? "" : ". A file has grown too large: " + limit;
}

}  // namespace tenon::tools
