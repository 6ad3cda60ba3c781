// The API as a new user meets it, with the spellings that programs rely on.
#include "test/api/job_test.hpp"
#include "test/support/scratch.hpp"

#include <atomic>
#include <functional>
#include <map>

namespace tenon::test {
namespace {

using Tour = JobTest;

Future<int> meet_then_compute(Runtime& runtime, Team& team) {
    co_await team.barrier_async();
    co_return co_await runtime.spawn([] { return 42; });
}

TEST_F(Tour, OneSidedMemory) {
    Symmetric<long> cells = world.allocate<long>(8);
    cells.put(right, 0, world.rank());
    cells.add(0, 1, 1);
    runtime.flush();
    world.barrier();
    EXPECT_EQ(cells.local()[0], left);
    EXPECT_EQ(cells.get(0, 1), size);
    const bool won = cells.compare_exchange(0, 2, 0, world.rank() + 1) == 0;
    EXPECT_EQ(world.allreduce(won ? 1 : 0, sum), 1);
}

TEST_F(Tour, MessagesAndProcedures) {
    std::map<std::string, int> counts;
    auto words = world.mailbox<std::string>([&](int /*from*/, const std::string& word) { ++counts[word]; });
    words.send(0, "tenon");
    words.drain();
    EXPECT_EQ(counts["tenon"], rank == 0 ? size : 0);

    auto add_rank = world.procedure<int(int)>([&](int value) { return value + world.rank(); });
    Future<int> answer = add_rank.call(last, 100);
    EXPECT_EQ(answer.get(), 100 + last);
    world.barrier();
}

TEST_F(Tour, TeamsAndTasks) {
    Team half = world.split(/*color=*/rank % 2, /*key=*/rank);
    EXPECT_EQ(half.rank(), rank / 2);
    EXPECT_EQ(meet_then_compute(runtime, half).get(), 42);

    std::atomic<int> done = 0;
    int seen = 0;
    const std::vector<std::function<void()>> tasks(10, [&] { ++done; });
    runtime.submit(tasks, [&] { seen = done; }).get();
    EXPECT_EQ(seen, 10);
}

TEST_F(Tour, Gradients) {
    std::vector<std::vector<float>> layers(4, std::vector<float>(100'000, 1.0F));
    std::vector<Future<void>> pending;
    for (int i = 0; i < 4; ++i) {
        const int layer = (i + rank) % 4;
        pending.push_back(world.allreduce_async(std::span(layers[static_cast<std::size_t>(layer)]), sum,
                                                {.name = "layer" + std::to_string(layer), .priority = layer}));
    }
    for (auto& reduction : pending) reduction.get();
    EXPECT_EQ(layers[3].back(), static_cast<float>(size));
}

TEST_F(Tour, CompileOnce) {
    const Scratch scratch;  // each rank's own
    int builds = 0;
    const std::filesystem::path file =
        build_once(world, {.directory = scratch.path(), .key = "kernel-v1", .build_on = BuildOn::root},
                   [&](const std::filesystem::path& output) {
                       ++builds;
                       std::ofstream(output) << "built";
                   });
    EXPECT_EQ(read(file), "built");
    EXPECT_EQ(world.allreduce(builds, sum), 1);
}

}  // namespace
}  // namespace tenon::test
