// Scenarios for ranks that are confined: in containers, under valgrind, or by a limit of the system.
#include "test/programs/scenario.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <memory>
#include <thread>

namespace tenon::test {
namespace {

bool is_second_rank() { return std::string(std::getenv("PMIX_RANK")) == "1"; }

/// Prints the lowest rank of each rank's node, once a put to the next rank has arrived.
int show_nodes(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    const auto cells = world.allocate<int>(1);
    cells.put((world.rank() + 1) % world.size(), 0, world.rank() + 1);
    world.barrier();
    if (cells.local()[0] % world.size() != world.rank()) return 1;

    std::vector<int> leaders(static_cast<std::size_t>(world.size()));
    leaders[static_cast<std::size_t>(world.rank())] = world.split_by_node().allreduce(world.rank(), min);
    world.allreduce(leaders, sum);
    std::string line;
    for (const int leader : leaders) line += std::to_string(leader);
    if (world.rank() == 0) say(line);
    return 0;
}

/// Rank 1 is killed, and leaves a child that never ends. Rank 0 waits for a put, and sends nothing meanwhile.
int leave_an_orphan(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto cells = runtime.world().allocate<int>(1);
    runtime.world().barrier();
    if (runtime.world().rank() == 1) {
        if (::fork() != 0) ::raise(SIGKILL);
        for (;;) ::pause();
    }
    cells.wait_until(0, [](int value) { return value != 0; });
    return 0;
}

/// Leaves this process `count` more files to open, whatever it does to its limit. Returns the descriptors that it took.
std::vector<int> leave_descriptors(int count) {
    const rlimit limit{128, 128};
    if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) throw std::runtime_error("no setrlimit");
    std::vector<int> taken;
    for (int copy = 0; (copy = ::dup(STDIN_FILENO)) >= 0;) taken.push_back(copy);
    for (; count > 0; --count, taken.pop_back()) ::close(taken.back());
    return taken;
}

/// COUNT: rank 1 starts with only that many descriptors to spare.
int start_with_few_files(const Arguments& arguments) {
    if (is_second_rank()) leave_descriptors(std::stoi(arguments.at(0)));
    return show_nodes(arguments);
}

/// Rank 1 uses up its descriptors, and stays away from a barrier until the file `go` exists. It then prints what share
/// of a CPU it uses, in percent.
int run_out_of_files(const Arguments& /*arguments*/) {
    using namespace std::chrono_literals;
    Runtime runtime;
    const std::vector<int> taken = is_second_rank() ? leave_descriptors(0) : std::vector<int>();
    runtime.world().barrier();
    if (is_second_rank()) {
        while (!std::filesystem::exists("go")) std::this_thread::sleep_for(5ms);
        const std::clock_t before = std::clock();
        std::this_thread::sleep_for(250ms);
        say((std::clock() - before) * 400 / CLOCKS_PER_SEC);
        for (const int descriptor : taken) ::close(descriptor);
    }
    runtime.world().barrier();
    return 0;
}

void install_filter(std::vector<sock_filter> steps) {
    const sock_fprog program{static_cast<unsigned short>(steps.size()), steps.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        throw std::runtime_error("no seccomp");
}

/// Makes this thread's attempts to start another fail as they do at `ulimit -u`, from which root is exempt.
void refuse_threads() {
    install_filter(
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 1, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
}

/// before|after: from before or after the start-up, rank 1 can start no thread. It then sends messages that the timer
/// thread should flush.
int run_out_of_threads(const Arguments& arguments) {
    try {
        if (is_second_rank() && arguments.at(0) == "before") refuse_threads();
        Runtime runtime;
        if (is_second_rank()) refuse_threads();
        int received = 0;
        const auto box = runtime.world().mailbox<int>([&](int, int) { ++received; });
        constexpr int messages = 100;
        for (int number = 0; is_second_rank() && number < messages; ++number) box.send(0, number);
        runtime.wait_until([&] { return received == messages; });
        runtime.world().barrier();
    } catch (const Error& error) {
        say(error.what());
        return 1;
    }
    return 0;
}

/// COUNT: starts with only about that many mappings to spare. Neighbours with unlike protection stay two mappings.
int start_with_few_mappings(const Arguments& arguments) {
    std::vector<void*> pages;
    pages.reserve(1 << 17);
    while (pages.empty() || pages.back() != MAP_FAILED)
        pages.push_back(
            ::mmap(nullptr, 1, pages.size() % 2 == 0 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (int spare = std::stoi(arguments.at(0)); spare > 0; --spare) {
        pages.pop_back();
        ::munmap(pages.back(), 1);
    }
    return show_nodes(arguments);
}

/// clean|faulty: uses arrays, small and large messages, collectives and tasks that suspend, and checks all that has
/// arrived. A faulty run also reads beyond a block, and leaks it.
int use_everything(const Arguments& arguments) {
    constexpr std::size_t many = 40000;
    Runtime runtime;
    Team& world = runtime.world();
    const int other = 1 - world.rank();
    const std::vector<long> ones(many, 1);
    bool is_right = true;
    const auto expect = [&](std::span<const long> values, long wanted) {
        is_right = is_right && std::ranges::all_of(values, [&](long value) { return value == wanted; });
    };

    const auto cells = world.allocate<long>(many);
    cells.put(other, 0, std::span(ones));
    world.barrier();
    cells.add(other, 0, 0);
    expect(cells.local().subspan(1), 1);

    const auto box = world.mailbox<std::vector<long>>([&](int, const std::vector<long>& got) { expect(got, 1); });
    box.send(other, {1});
    box.send(other, ones);
    box.drain();

    const auto undefined = std::make_unique_for_overwrite<long[]>(many);  // NOLINT(modernize-avoid-c-arrays)
    const std::span room(undefined.get(), many);
    auto received = world.receive_async(other, room, 0);
    world.send(other, std::span(ones), 0);
    received.get();
    world.allreduce(room, sum);
    expect(room, 2);

    std::atomic<int> begun = 0;
    std::array<Future<void>, 4> tasks;
    for (Future<void>& task : tasks) {
        task = runtime.spawn([&] {
            ++begun;
            runtime.wait_until([&] { return begun == std::ssize(tasks); });
        });
    }
    for (Future<void>& task : tasks) task.get();

    if (arguments.at(0) == "crashing") {
        // Valgrind must find this pointer when it searches for leaks.
        cells.local()[0] = reinterpret_cast<long>(new char[123]);
        world.barrier();
        if (world.rank() == 0) std::abort();
        world.barrier();
    }
    if (arguments.at(0) == "faulty") {
        static volatile std::size_t size = 123;
        static char* volatile block = nullptr;
        block = new char[size];
        [[maybe_unused]] static volatile char beyond = block[size];
        block = nullptr;
    }
    say(is_right ? "right" : "wrong");
    return 0;
}

/// As before Linux 5.7, userfaultfd works, but refuses write-protect mode. Prints the hits and misses of the cache.
int lack_write_protect_mode(const Arguments& /*arguments*/) {
    constexpr std::uint32_t low_half = std::endian::native == std::endian::little ? 0 : 4;
    install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args) + sizeof(std::uint64_t) + low_half),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UFFDIO_REGISTER, 0, 1),
                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
    Runtime runtime;
    std::vector<char> buffer(1 << 20);
    for (int round = 0; round < 3; ++round) runtime.world().broadcast(std::span(buffer), 0);
    const RegistrationCounters counters = runtime.registration_counters();
    if (runtime.world().rank() == 0) say(counters.hits, ' ', counters.misses);
    return 0;
}

}  // namespace

Scenarios confined_scenarios() {
    return {{"show-nodes", show_nodes},
            {"leave-an-orphan", leave_an_orphan},
            {"start-with-few-files", start_with_few_files},
            {"run-out-of-files", run_out_of_files},
            {"run-out-of-threads", run_out_of_threads},
            {"start-with-few-mappings", start_with_few_mappings},
            {"use-everything", use_everything},
            {"lack-write-protect-mode", lack_write_protect_mode}};
}

}  // namespace tenon::test
