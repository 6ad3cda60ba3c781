#include "base/api/shmem_backend.hpp"
#include "test/programs/scenario.hpp"
#include "utils/mapping.hpp"
#include "utils/process_status.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace tenon::test {
namespace {

/// Rank 0 does one `put`, `get` or `add` on rank 1.
int access_once(const Arguments& arguments) {
    Runtime runtime;
    const auto cells = runtime.world().allocate<long>(2);
    if (runtime.world().rank() == 0) {
        if (arguments.at(0) == "put") cells.put(1, 0, 1);
        if (arguments.at(0) == "get") std::ignore = cells.get(1, 0);
        if (arguments.at(0) == "add") cells.add(1, 0, 1);
    }
    runtime.world().barrier();
    return 0;
}

/// Rank 0 prints its transports and caches, and the network libraries that it has loaded.
int show_libraries(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::string maps;
    std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
    const auto if_loaded = [&](const char* name) { return maps.find(name) == std::string::npos ? "" : name; };
    if (runtime.world().rank() == 0)
        say(runtime.selected("transport"), ' ', runtime.selected("rcache"), ' ', if_loaded("libfabric"),
            if_loaded("libucp"));
    return 0;
}

int show_threads(const Arguments& /*arguments*/) {
    const Runtime runtime;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string name;
        // A thread has the program's name until it first runs.
        for (int tries = 1000; tries > 0; --tries, std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
            std::ifstream(thread.path() / "comm") >> name;
            if (name.starts_with("tenon") || thread.path().filename() == std::to_string(::getpid())) break;
        }
        say(name);
    }
    return 0;
}

/// Makes userfaultfd fail with EPERM, as a container's seccomp filter does.
void forbid_userfaultfd() {
    std::array<sock_filter, 4> steps = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
                                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{steps.size(), steps.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        throw std::runtime_error("no seccomp");
}

/// Rank 0 broadcasts one buffer five times, and prints the hits and misses of its registration cache. With an argument,
/// userfaultfd is forbidden.
int reuse_a_buffer(const Arguments& arguments) {
    if (!arguments.empty()) forbid_userfaultfd();
    Runtime runtime;
    std::vector<char> buffer(1 << 20);
    for (int i = 0; i < 5; ++i) runtime.world().broadcast(std::span(buffer), 0);
    const RegistrationCounters counters = runtime.registration_counters();
    if (runtime.world().rank() == 0) say(counters.hits, ' ', counters.misses);
    return 0;
}

/// Waits for ten seconds at most.
template <class Condition>
bool comes_true(Condition condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    while (!condition() && std::chrono::steady_clock::now() < deadline)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return condition();
}

/// OWNER: in each of three rounds, that rank allocates an array by itself, and rank 0, which is on its node, sends that
/// array twice to the last rank. Rank 0 prints its hits and misses.
int forward_an_array(const Arguments& arguments) {
    constexpr std::size_t size = 1 << 20;
    const int owner = std::stoi(arguments.at(0));
    Runtime runtime;
    Team& world = runtime.world();
    const Team alone = world.split(world.rank());
    const bool is_last = world.rank() == world.size() - 1;
    const Team pair = world.split(world.rank() == 0 || is_last ? 0 : 1, world.rank());
    std::vector<std::byte> received(size);
    for (const std::byte round : {std::byte{1}, std::byte{2}, std::byte{3}}) {
        Symmetric<std::byte> array;
        std::ptrdiff_t offset = 0;
        if (world.rank() == owner) {
            array = alone.allocate<std::byte>(size);
            std::ranges::fill(array.local(), round);
            offset = array.local().data() - detail::ShmemBackend::heap(world).data();
        }
        offset = world.allreduce(offset, sum);
        for (int i = 0; i < 2; ++i) {
            if (world.rank() == 0) pair.broadcast(std::span(detail::ShmemBackend::map(world, owner) + offset, size), 0);
            if (is_last) pair.broadcast(std::span(received), 0);
        }
        if (is_last && received != std::vector(size, round)) return 1;
        world.barrier();
    }
    const RegistrationCounters counters = runtime.registration_counters();
    if (world.rank() == 0) say(counters.hits, ' ', counters.misses);
    return 0;
}

/// Rank 0 sends a buffer, unmaps it, and prints whether the registration cache's thread then deregisters it. The
/// `strict` test transport pins a page with a pipe, so deregistration shows as a drop in the number of open
/// descriptors.
int unmap_a_sent_buffer(const Arguments& /*arguments*/) {
    const auto descriptors = [] { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")); };
    Runtime runtime;
    utils::Mapping buffer(1 << 20, MAP_PRIVATE | MAP_ANONYMOUS);
    runtime.world().broadcast(std::span(buffer.data(), buffer.size()), 0);
    const std::ptrdiff_t while_pinned = descriptors();
    buffer = {};
    if (runtime.world().rank() == 0) say(comes_true([&] { return descriptors() < while_pinned; }) ? "freed" : "pinned");
    return 0;
}

/// SECONDS RANK...: the listed ranks are stopped for that long, while every other rank adds 1 to a counter on each of
/// them. Each listed rank then prints its counter. Rank 0 resumes them with a signal, so all ranks must be in one PID
/// namespace.
int add_to_stopped_ranks(const Arguments& arguments) {
    Runtime runtime;
    Team& world = runtime.world();
    std::map<int, pid_t> stopped;
    for (const std::string& word : std::span(arguments).subspan(1))
        stopped[std::stoi(word)] = world.allreduce(world.rank() == std::stoi(word) ? ::getpid() : 0, sum);
    const auto have_stopped = [&] {
        return std::ranges::all_of(stopped, [](const auto& one) {
            return utils::ProcessStatus::of(one.second).value_or(utils::ProcessStatus{}).is_stopped();
        });
    };
    const auto counter = world.allocate<long>(1);
    std::jthread debugger;
    if (world.rank() == 0) {
        debugger = std::jthread([&] {
            while (!comes_true(have_stopped)) {
            }
            std::this_thread::sleep_for(std::chrono::seconds(std::stoi(arguments.at(0))));
            for (const auto& [rank, process] : stopped) ::kill(process, SIGCONT);
        });
    }
    world.barrier();
    if (stopped.contains(world.rank())) {
        ::raise(SIGSTOP);
    } else {
        comes_true(have_stopped);
        for (const auto& [rank, process] : stopped) counter.add(rank, 0, 1);
    }
    world.barrier();
    if (stopped.contains(world.rank())) say(counter.local()[0]);
    return 0;
}

/// Every rank sends a small and a large message to every rank at once. Rank 0 prints how many pairs got both right.
int all_pairs(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    const std::size_t large = world.size() > 8 ? 3000 : 200'000;
    const std::vector<int> own(large, world.rank());
    std::vector<Future<void>> sends;
    for (int rank = 0; rank < world.size(); ++rank) {
        sends.push_back(world.send_async(rank, std::span(own).first(1), 0));
        sends.push_back(world.send_async(rank, std::span(own), 0));
    }
    int right = 0;
    for (int rank = 0; rank < world.size(); ++rank) {
        std::vector<int> both(1 + large, -1);
        world.receive(rank, std::span(both).first(1), 0);
        world.receive(rank, std::span(both).subspan(1), 0);
        right += both == std::vector(both.size(), rank) ? 1 : 0;
    }
    for (Future<void>& send : sends) send.get();
    right = world.allreduce(right, sum);
    if (world.rank() == 0) say(right);
    return 0;
}

/// Rank 1 polls for a while before it joins a broadcast of 64 MiB. It prints how many mebibytes it has allocated
/// meanwhile.
int late_for_broadcast(const Arguments& /*arguments*/) {
    const auto allocated = [] { return static_cast<long>(::mallinfo2().uordblks + ::mallinfo2().hblkhd); };
    Runtime runtime;
    std::vector<char> data(64 << 20, static_cast<char>(runtime.world().rank()));
    const long before = allocated();
    runtime.world().barrier();
    if (runtime.world().rank() == 1) {
        const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
        runtime.wait_until([&] { return std::chrono::steady_clock::now() > end; });
        say((allocated() - before) >> 20);
    }
    runtime.world().broadcast(std::span(data), 0);
    return data.back();
}

}  // namespace

Scenarios network_scenarios() {
    return {{"access-once", access_once},
            {"all-pairs", all_pairs},
            {"late-for-broadcast", late_for_broadcast},
            {"show-libraries", show_libraries},
            {"show-threads", show_threads},
            {"reuse-a-buffer", reuse_a_buffer},
            {"forward-an-array", forward_an_array},
            {"unmap-a-sent-buffer", unmap_a_sent_buffer},
            {"add-to-stopped-ranks", add_to_stopped_ranks}};
}

}  // namespace tenon::test
