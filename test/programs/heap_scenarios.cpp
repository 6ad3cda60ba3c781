// What the symmetric heap takes of the machine's memory, and what a child of fork() gets of it.
#include "test/programs/scenario.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

namespace tenon::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

// GCC 12's AddressSanitizer may leave its allocator locked in a child of fork().
#ifdef __SANITIZE_ADDRESS__
constexpr bool may_child_allocate = false;
#else
constexpr bool may_child_allocate = true;
#endif

long resident_mebibytes() { return status_field("VmRSS") >> 10; }

/// Returns the exit code of a child that runs `work`, or 139 if it crashes.
template <class Work, class Meanwhile>
int in_child(Work work, Meanwhile meanwhile) {
    std::array<int, 2> gate{};
    if (::pipe(gate.data()) != 0) throw std::runtime_error("cannot make a pipe");
    const pid_t child = ::fork();
    if (child == 0) {
        std::signal(SIGSEGV, [](int) { ::_exit(139); });
        ::close(gate[1]);
        char nothing = 0;
        ::_exit(::read(gate[0], &nothing, 1) == 0 ? work() : 1);
    }
    meanwhile();
    for (const int end : gate) ::close(end);
    int status = -1;
    ::waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

template <class Work>
int in_child(Work work) {
    return in_child(work, [] {});
}

bool holds_node_memory() {
    std::ostringstream held;
    held << std::ifstream("/proc/self/maps").rdbuf();
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
        held << std::filesystem::read_symlink(entry);
    return held.str().find("memfd:tenon") != std::string::npos;
}

/// Gives the job a mock cgroup, of which nothing is ever in use. /sys/fs/cgroup must be an empty folder.
void limit_cgroup(const Team& world, std::size_t bytes) {
    const std::filesystem::path folder = "/sys/fs/cgroup";
    if (world.rank() == 0) {
        if (!std::filesystem::is_empty(folder)) throw std::runtime_error("the cgroups are real");
        std::filesystem::create_directory(folder / "memory");
        for (const char* file : {"memory.max", "memory/memory.limit_in_bytes"}) std::ofstream(folder / file) << bytes;
    }
    world.barrier();
}

/// Each rank forks. Its child looks at the arrays only after the rank and its neighbour have changed them.
int fork_snapshot(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const int right = (world.rank() + 1) % world.size();
    const auto small = world.allocate<char>(3);
    const auto dense = world.allocate<char>(5 * mebibyte + 1);
    const auto sparse = world.allocate<char>(512 * mebibyte + 1);
    const auto set_all = [&](char value) {
        world.barrier();
        std::ranges::fill(dense.local(), value);
        sparse.local().back() = value;
        small.put(right, 1, value);
        sparse.put(right, 100 * mebibyte, value);
        world.barrier();
    };
    const auto all_are = [&](char value) {
        return std::ranges::count(dense.local(), value) == std::ssize(dense.local()) && small.local()[1] == value &&
               sparse.local().back() == value && sparse.local()[100 * mebibyte] == value &&
               sparse.local()[200 * mebibyte] == 0;
    };
    set_all(1);
    const long before = resident_mebibytes();
    const auto look_and_write = [&] {
        if (!all_are(1)) return 2;
        if (may_child_allocate && resident_mebibytes() > before + 64) return 3;
        if (may_child_allocate && holds_node_memory()) return 4;
        if (in_child([&] { return all_are(1) ? 0 : 1; }) != 0) return 5;
        small.local()[1] = dense.local()[0] = sparse.local().back() = sparse.local()[200 * mebibyte] = 3;
        return 0;
    };
    const int code = in_child(look_and_write, [&] { set_all(2); });
    world.barrier();
    say("child ", code, all_are(2) && small.get(right, 1) == 2 ? ", parent intact" : ", parent changed",
        resident_mebibytes() < before + 64 ? "" : " and grown");
    world.barrier();
    return 0;
}

/// Forks twice with too little memory for a copy, and prints the children's exit codes. Only the first reads an array.
int fork_without_room(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto array = runtime.world().allocate<char>(8 * mebibyte);
    std::ranges::fill(array.local(), 7);
    limit_cgroup(runtime.world(), 4 * mebibyte);
    const int reader = in_child([&] { return std::exchange(array.local().back(), 0); });
    say(reader, ' ', in_child([] { return 0; }), ' ', int{array.local().back()});
    return 0;
}

/// Allocates while a child shares a filled array that is larger than the cgroup's room.
int allocate_beside_child(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto array = runtime.world().allocate<char>(64 * mebibyte);
    std::ranges::fill(array.local(), 1);
    return in_child([] { return 0; },
                    [&] {
                        limit_cgroup(runtime.world(), 48 * mebibyte);
                        say(runtime.world().allocate<char>(32 * mebibyte).local().size() / mebibyte, " MiB");
                    });
}

/// Prints how many MiB an array of 256 MiB takes, of which the neighbour writes one byte.
int touch_a_corner(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    world.allocate<char>(1).put((world.rank() + 1) % world.size(), 0, 1);
    const long before = resident_mebibytes();
    const auto array = world.allocate<char>(256 * mebibyte);
    array.put((world.rank() + 1) % world.size(), 0, 1);
    world.barrier();
    say(resident_mebibytes() - before);
    return array.local()[0] == 1 && array.local().back() == 0 ? 0 : 1;
}

/// Two ranks have 32 MiB each in a cgroup of 80 MiB, and rank 0 alone asks for 32 MiB more: while they are untouched,
/// and when rank 1 has touched its part. The mock shows touched pages as free. Freed arrays count no more.
int promise_memory(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const Team alone = world.split(world.rank(), 0);
    limit_cgroup(world, 80 * mebibyte);
    const auto ask = [&] {
        world.barrier();
        try {
            if (world.rank() == 0) say(alone.allocate<char>(32 * mebibyte).local().size() / mebibyte, " MiB");
        } catch (const OutOfMemory& error) {
            say(error.what());
        }
        world.barrier();
    };
    {
        const auto array = world.allocate<char>(32 * mebibyte);
        ask();
        if (world.rank() == 1) std::ranges::fill(array.local(), 1);
        ask();
    }
    for (int round = 0; round < 3; ++round) std::ignore = world.allocate<char>(32 * mebibyte);
    return 0;
}

/// Fills 8 MiB of a large array, waits until huge pages hold them, and prints how many MiB of shared memory it has
/// then.
int fill_huge_pages(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto huge = [] { return status_field("ShmemPmdMapped", "/proc/self/smaps_rollup"); };
    const long before = huge();
    const auto array = runtime.world().allocate<char>(64 * mebibyte);
    const std::span<char> part = array.local().first(8 * mebibyte);
    for (std::size_t at = 0; at < array.local().size(); at += mebibyte) array.local()[at] = 1;
    std::ranges::fill(part, 1);
    while (huge() - before < 6 << 10) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    say(status_field("RssShmem") >> 10);
    return std::ranges::count(part, 1) == std::ssize(part) ? 0 : 1;
}

}  // namespace

Scenarios heap_scenarios() {
    return {{"fork-snapshot", fork_snapshot},
            {"fork-without-room", fork_without_room},
            {"allocate-beside-child", allocate_beside_child},
            {"touch-a-corner", touch_a_corner},
            {"promise-memory", promise_memory},
            {"fill-huge-pages", fill_huge_pages}};
}

}  // namespace tenon::test
