#include "test/programs/scenario.hpp"

#include <unistd.h>

#include <algorithm>

namespace tenon::test {
namespace {

/// Rank 0 submits an urgent tensor when about a quarter of a slow tensor has been reduced, and prints how many bytes of
/// the slow one were done by then. The job's trace shows the order of the chunks.
int overtake(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    std::vector<int> slow(1 << 16, 1);
    std::vector<int> urgent(100, 1);
    // A user-defined reduction runs only while the program polls, so the loop below controls how far `slow` gets.
    int combined = 0;
    const auto counting_sum = [&](int a, int b) { return ++combined, a + b; };
    Future<void> second =
        world.rank() == 0 ? Future<void>() : world.allreduce_async(urgent, sum, {"\"urgent\"\xff", 0});
    Future<void> first = world.allreduce_async(slow, counting_sum, {"slow", 9});
    if (world.rank() == 0) {
        while (combined < 1 << 13 && !first.ready()) {
        }
        second = world.allreduce_async(urgent, sum, {"\"urgent\"\xff", 0});
        say(std::ranges::count(slow, world.size()) * static_cast<long>(sizeof(int)));
    }
    first.get();
    second.get();
    return 0;
}

/// The last rank submits different names from the other ranks. An argument names a rank that submits nothing and never
/// calls Tenon again.
int submit_unlike(const Arguments& arguments) {
    Runtime runtime;
    Team& world = runtime.world();
    const bool is_odd = world.rank() == world.size() - 1;
    while (!arguments.empty() && arguments.front() == std::to_string(world.rank())) ::pause();
    std::vector<std::vector<int>> tensors(7, std::vector<int>(10));
    std::vector<Future<void>> futures;
    futures.reserve(tensors.size());
    for (std::size_t index = 0; index < tensors.size(); ++index)
        futures.push_back(
            world.allreduce_async(tensors[index], sum, {(is_odd ? "odd" : "usual") + std::to_string(index)}));
    futures.front().get();
    return 0;
}

/// All ranks submit one name, except the one that the argument names, which never calls Tenon again.
int submit_without(const Arguments& arguments) {
    std::vector<int> values(3);
    Runtime runtime;
    while (arguments.at(0) == std::to_string(runtime.world().rank())) ::pause();
    runtime.world().allreduce_async(values, sum, {"w"}).get();
    return 0;
}

/// Each rank submits a name of its own, and shuts down.
int leave_unmatched(const Arguments& /*arguments*/) {
    std::vector<int> values(3);
    Runtime runtime;
    std::ignore = runtime.world().allreduce_async(values, sum, {"of " + std::to_string(runtime.world().rank())});
    return 0;
}

/// Prints by how many KiB the process grows over many names, on many teams.
int many_names(const Arguments& /*arguments*/) {
    Runtime runtime;
    long before = 0;
    for (int round = 0; round < 330; ++round) {
        if (round == 30) before = status_field("VmRSS");
        const Team team = runtime.world().split(0, 0);
        std::vector<float> values(100'000);
        std::vector<Future<void>> futures;
        for (std::size_t index = 0; index < 100; ++index) {
            const Named named{std::to_string(round) + std::string(100, '.') + std::to_string(index)};
            futures.push_back((index % 4 == 0 ? team : runtime.world())
                                  .allreduce_async(std::span(values).subspan(index * 1000, 1000), sum, named));
        }
        for (Future<void>& future : futures) future.get();
    }
    if (runtime.world().rank() == 0) say(status_field("VmRSS") - before);
    return 0;
}

}  // namespace

Scenarios pacer_scenarios() {
    return {{"overtake", overtake},
            {"submit-unlike", submit_unlike},
            {"submit-without", submit_without},
            {"leave-unmatched", leave_unmatched},
            {"many-names", many_names}};
}

}  // namespace tenon::test
