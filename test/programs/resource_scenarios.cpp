#include "test/programs/scenario.hpp"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace tenon::test {
namespace {

using namespace std::chrono_literals;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// Makes process_vm_readv fail with EPERM, as a container's default seccomp filter does.
void deny_cross_memory_attach() {
    std::array<sock_filter, 4> filter = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{filter.size(), filter.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
        throw std::runtime_error("cannot install a seccomp filter");
    }
}

/// Denies the other ranks access to this process's /proc entries, even if the ranks run as root.
void become_opaque() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> none{};
    if (::syscall(SYS_capset, &header, none.data()) != 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0) {
        throw std::runtime_error("cannot drop privileges");
    }
}

/// Sends three messages of a size round the ring. The second argument says what goes wrong.
int large_messages(const Arguments& arguments) {
    const std::size_t size = std::stoull(arguments.at(0));
    if (arguments.at(1) == "denied") deny_cross_memory_attach();
    if (arguments.at(1) == "opaque") become_opaque();
    Runtime runtime;
    Team& world = runtime.world();
    int whole = 0;
    const auto box = world.mailbox<std::string>([&](int from, const std::string& text) {
        if (text.size() == size && text.find_first_not_of(static_cast<char>('a' + from)) == size - 1) ++whole;
    });
    std::string text(size, static_cast<char>('a' + world.rank()));
    text.back() = '!';
    for (int round = 0; round < 3; ++round) {
        box.send((world.rank() + 1) % world.size(), text);
        box.drain();
        if (arguments.at(1) == "denied-later") deny_cross_memory_attach();
    }
    ::prctl(PR_SET_DUMPABLE, 1);  // for the leak checker
    say(whole, " whole");
    return 0;
}

/// Allocates, fills and drops each size in MiB in turn.
int allocate(const Arguments& arguments) {
    Runtime runtime;
    for (const std::string& mebibytes : arguments) {
        std::string outcome = "ok";
        try {
            std::ranges::fill(runtime.world().allocate<char>(std::stoull(mebibytes) << 20).local(), 1);
        } catch (const OutOfMemory& error) {
            outcome = error.what();
        }
        if (runtime.world().rank() == 0) say(outcome);
    }
    return 0;
}

/// Allocates small arrays until an allocation is refused. Rank 0 writes mock cgroup files, with a limit of 40.5 arrays
/// for each rank. /sys/fs/cgroup must be an empty folder.
int fill_cgroup(const Arguments& /*arguments*/) {
    constexpr std::size_t size = 100 << 10;
    const std::filesystem::path folder = "/sys/fs/cgroup";
    if (!std::filesystem::is_empty(folder)) throw std::runtime_error("the cgroups are real");
    Runtime runtime;
    Team& world = runtime.world();
    std::vector<Symmetric<char>> arrays;
    const auto account = [&] {
        const std::size_t each = size * static_cast<std::size_t>(world.size());
        if (world.rank() == 0) {
            std::filesystem::create_directory(folder / "memory");
            for (const char* file : {"memory.max", "memory/memory.limit_in_bytes"})
                std::ofstream(folder / file) << each * 81 / 2;
            for (const char* file : {"memory.current", "memory/memory.usage_in_bytes"})
                std::ofstream(folder / file) << each * arrays.size();
        }
        world.barrier();
    };
    try {
        for (account(); arrays.size() < 100; account()) arrays.push_back(world.allocate<char>(size));
    } catch (const OutOfMemory& error) {
        if (world.rank() == 0) say(arrays.size(), " arrays\n", error.what());
    }
    return 0;
}

/// Allocates 9 MiB, and prints how many more KiB are then mapped as huge pages.
int huge_pages(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto huge = [] { return status_field("ShmemPmdMapped", "/proc/self/smaps_rollup"); };
    const long before = huge();
    const Symmetric<char> block = runtime.world().allocate<char>(9 << 20);
    say(huge() - before);
    return std::ranges::count(block.local(), 0) == std::ssize(block.local()) ? 0 : 1;
}

int reclaim(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::ranges::fill(runtime.world().allocate<char>(64 << 20).local(), 1);
    runtime.wait_until([] { return status_field("RssShmem") < 8 << 10; });
    say("returned");
    return 0;
}

/// Rank 0 floods the last rank, through rank 1's handler if there are three, while that rank is busy for a second.
/// Each prints how many MiB its peak memory grew by.
int flood(const Arguments& /*arguments*/) {
    constexpr long count = 400'000;
    using Payload = std::array<char, 1000>;
    Runtime runtime;
    Team& world = runtime.world();
    long received = 0;
    Mailbox<Payload> box;
    box = world.mailbox<Payload>([&](int, const Payload& payload) {
        ++received;
        if (world.rank() + 1 < world.size()) box.send(world.rank() + 1, payload);
    });
    const long before = status_field("VmHWM");
    if (world.rank() == world.size() - 1) {
        // Another thread takes the packets off the transport meanwhile, and cannot handle them.
        std::jthread([&] {
            for (const auto end = std::chrono::steady_clock::now() + 1s; std::chrono::steady_clock::now() < end;)
                runtime.poll();
        }).join();
    }
    for (long i = 0; world.rank() == 0 && i < count; ++i) box.send(1, {});
    box.drain();
    say((status_field("VmHWM") - before) >> 10);
    return world.rank() == 0 || received == count ? 0 : 1;
}

/// Rank 0 sleeps for three seconds, while each other rank waits for it in a different call. Each waiting rank prints
/// the percentage of a CPU that it used.
int idle(const Arguments& /*arguments*/) {
    constexpr auto lateness = 3s;
    Runtime runtime(Settings{{"scheduler_workers", "2"}});
    Team& world = runtime.world();
    const auto cells = world.allocate<int>(1);
    bool received = false;
    const auto box = world.mailbox<int>([&](int, int) { received = true; });
    const auto warm_up = world.mailbox<int>([](int, int) {});
    runtime.parallel_for(0, 1000, [&](int index) { warm_up.send(0, index); });
    warm_up.drain();

    const double before = cpu_seconds();
    if (world.rank() == 0) {
        std::this_thread::sleep_for(lateness);
        for (int rank = 1; rank < world.size(); ++rank) cells.put(rank, 0, 1);
        for (int rank = 1; rank < world.size(); ++rank) box.send(rank, 0);
    }
    if (world.rank() == 2) cells.wait_until(0, [](int value) { return value != 0; });
    if (world.rank() == 3) runtime.wait_until([&] { return received; });
    world.barrier();
    if (world.rank() != 0) say(static_cast<int>(100 * (cpu_seconds() - before) / lateness.count()));
    box.drain();
    return 0;
}

int fork_children(const Arguments& /*arguments*/) {
    static Runtime runtime;
    static const auto cells = runtime.world().allocate<int>(1);
    cells.local()[0] = 1;
    for (const bool writes : {true, false}) {
        const pid_t child = ::fork();
        if (child == 0) {
            std::signal(SIGSEGV, [](int) { ::_exit(0); });
            if (writes) cells.local()[0] = 2;
            std::exit(0);  // runs the destructors of `runtime` and `cells`
        }
        ::waitpid(child, nullptr, 0);
    }
    say(runtime.world().allreduce(cells.local()[0], sum));
    return 0;
}

/// Sends one word between each pair of ranks, and prints how many pages of shared memory that has cost for each pair.
int word_for_each_pair(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    auto box = world.mailbox<long>([](int /*from*/, long /*word*/) {});
    const auto shared_kibibytes = [&] {
        world.barrier();
        return world.allreduce(status_field("RssShmem"), sum);
    };
    const long before = shared_kibibytes();
    for (int rank = 0; rank < world.size(); ++rank) box.send(rank, 1);
    box.drain();
    const long mapped_pages = (shared_kibibytes() - before) * 1024 / ::sysconf(_SC_PAGESIZE);
    if (world.rank() == 0) say(mapped_pages / 2 / world.size() / world.size());  // both ranks map a pair's pages
    return 0;
}

/// Prints the permissions and the link count of each file that backs the node's shared memory.
int backing(const Arguments& /*arguments*/) {
    Runtime runtime;
    runtime.world().barrier();
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        const std::string name = std::filesystem::read_symlink(entry).filename();
        struct stat status{};
        if (!(name.starts_with("memfd:tenon") || name.starts_with("tenon-")) ||
            ::stat(entry.path().c_str(), &status) != 0)
            continue;
        say(std::oct, status.st_mode & 0777U, ' ', status.st_nlink);
    }
    return 0;
}

/// Shuts down under a limit on the size of files that has room for a warning, but not for a run record.
int forbid_files(const Arguments& /*arguments*/) {
    const Runtime runtime;
    const rlimit limit{200, 200};
    return ::setrlimit(RLIMIT_FSIZE, &limit);
}

}  // namespace

Scenarios resource_scenarios() {
    return {{"large-messages", large_messages},
            {"allocate", allocate},
            {"fill-cgroup", fill_cgroup},
            {"huge-pages", huge_pages},
            {"reclaim", reclaim},
            {"flood", flood},
            {"idle", idle},
            {"fork", fork_children},
            {"word-for-each-pair", word_for_each_pair},
            {"forbid-files", forbid_files},
            {"backing", backing}};
}

}  // namespace tenon::test
