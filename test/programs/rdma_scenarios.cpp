#include "test/programs/scenario.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"
#include "utils/process_status.hpp"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>
#include <tuple>

namespace tenon::test {
namespace {

/// Rank 0 broadcasts a buffer of its own, then a read-only one, and then the first again. It prints the hits and the
/// evictions of its registration cache. The status is 1 if wrong data arrives.
int send_read_only(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    constexpr std::size_t size = 1 << 20;
    std::vector<std::byte> writable(size);
    const utils::Mapping constant(size, MAP_PRIVATE | MAP_ANONYMOUS);
    std::fill_n(constant.data(), size, std::byte{7});
    ::mprotect(constant.data(), size, PROT_READ);
    const auto array = world.allocate<std::byte>(size);
    const std::span<const std::byte> source(constant.data(), size);
    std::vector<std::byte> received(size);

    world.broadcast(std::span(writable), 0);
    if (world.rank() == 0) {
        world.send(1, source, 0);
        array.put(1, 0, source);
    } else {
        world.receive(0, std::span(received), 0);
    }
    world.barrier();
    world.broadcast(std::span(writable), 0);
    const RegistrationCounters counters = runtime.registration_counters();
    if (world.rank() == 0) say(counters.evictions, " evicted, ", counters.hits > 0 ? "reused" : "not reused");
    return world.rank() == 0 || (std::ranges::equal(received, source) && std::ranges::equal(array.local(), source)) ? 0
                                                                                                                    : 1;
}

/// Rank 0 gets one word from rank 1 while that is stopped, and prints it. It takes a card that serves the get alone.
int get_from_a_stopped_rank(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    const pid_t target = world.allreduce(world.rank() == 1 ? ::getpid() : 0, sum);
    const auto words = world.allocate<long>(2);
    words.local()[1] = 42;
    world.barrier();
    if (world.rank() == 0) std::ignore = words.get(1, 0);  // the first access asks the target for the array's key
    world.barrier();
    if (world.rank() == 0) {
        ::kill(target, SIGSTOP);
        while (!utils::ProcessStatus::of(target).value().is_stopped()) std::this_thread::yield();
        say(words.get(1, 1));
        ::kill(target, SIGCONT);
    }
    world.barrier();
    return 0;
}

/// The last rank uses up its open files. Then all others write to it, which most of them have not connected to yet.
int connect_without_files(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    const int last = world.size() - 1;
    const auto counter = world.allocate<long>(1);
    std::vector<utils::FileDescriptor> files;
    world.barrier();
    if (world.rank() == last) {
        const rlimit limit{200, 200};
        ::setrlimit(RLIMIT_NOFILE, &limit);
        while (files.emplace_back(::eventfd(0, 0))) {
        }
    }
    world.barrier();
    counter.add(last, 0, 1);
    world.barrier();
    return 0;
}

/// Rank 0 prints what it has mapped.
int show_mappings(const Arguments& /*arguments*/) {
    Runtime runtime;
    runtime.world().barrier();
    const std::ifstream maps("/proc/self/maps");
    if (runtime.world().rank() == 0) say(maps.rdbuf());
    return 0;
}

}  // namespace

Scenarios rdma_scenarios() {
    return {{"send-read-only", send_read_only},
            {"get-from-a-stopped-rank", get_from_a_stopped_rank},
            {"connect-without-files", connect_without_files},
            {"show-mappings", show_mappings}};
}

}  // namespace tenon::test
