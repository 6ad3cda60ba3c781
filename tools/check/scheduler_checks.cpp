#include "tools/check/scheduler_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <tuple>
#include <vector>

namespace tenon::check {
namespace {

template <class Body>
void on_threads(int count, Body body) {
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(count));
    for (int thread = 0; thread < count; ++thread) threads.emplace_back(body, thread);
}

std::uint64_t total(const Runtime& runtime, std::uint64_t WorkerCounters::* counter) {
    std::uint64_t sum = 0;
    for (const WorkerCounters& worker : runtime.worker_counters()) sum += worker.*counter;
    return sum;
}

}  // namespace

std::string check_each_task_runs_once(Runtime& runtime) {
    constexpr int threads = 4;
    constexpr std::size_t pairs = 3000;
    std::vector<std::atomic<int>> runs(threads * pairs * 2);
    runtime.retire_workers();
    const std::uint64_t before = total(runtime, &WorkerCounters::run);
    on_threads(threads, [&](int thread) {
        std::vector<Future<void>> kept;
        for (std::size_t pair = 0; pair < pairs; ++pair) {
            std::atomic<int>* const own = &runs[2 * (static_cast<std::size_t>(thread) * pairs + pair)];
            Future<void> parent = runtime.spawn([&runtime, own, pair] {
                ++own[0];
                Future<void> child = runtime.spawn([own] { ++own[1]; });
                if (pair % 2 == 0) child.get();
            });
            if (pair % 3 == 0) parent.get();
            if (pair % 3 == 1) kept.push_back(std::move(parent));
        }
        for (Future<void>& future : kept) future.get();
    });
    runtime.retire_workers();
    const auto wrong = std::ranges::find_if(runs, [](const std::atomic<int>& count) { return count != 1; });
    if (wrong != runs.end()) return fmt::format("task {} ran {} times", wrong - runs.begin(), wrong->load());
    const std::uint64_t counted = total(runtime, &WorkerCounters::run) - before;
    return counted == runs.size() ? "" : fmt::format("{} tasks ran, and {} were counted", runs.size(), counted);
}

std::string check_tasks_that_block(Runtime& runtime) {
    constexpr int count = 200;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    std::atomic<int> begun = 0;
    std::atomic<int> met = 0;
    for (int task = 0; task < count; ++task) {
        std::ignore = runtime.spawn([&] {
            ++begun;
            runtime.wait_until([&] { return begun == count || std::chrono::steady_clock::now() > deadline; });
            if (begun == count) ++met;
        });
    }
    runtime.retire_workers();
    return met == count ? "" : fmt::format("{} tasks stayed blocked, while others were queued", count - met);
}

std::string check_all_at_once(Runtime& runtime) {
    constexpr int threads = 6;
    constexpr long rounds = 60;
    constexpr long burst = 20;
    const Team& world = runtime.world();
    std::atomic<long> received = 0;
    long served = 0;
    const auto box = world.mailbox<long>([&](int /*from*/, long value) { received += value; }, {.any_thread = true});
    const auto count = world.procedure<void()>([&] { ++served; }, {.one_at_a_time = true});
    const auto twice = world.procedure<long(long)>([&](long value) -> Future<long> {
        co_await count.call((world.rank() + 1) % world.size());
        co_return 2 * value;
    });

    std::atomic<long> wrong = 0;
    on_threads(threads, [&](int thread) {
        for (long round = 0; round < rounds; ++round) {
            const auto peer = static_cast<int>((world.rank() + thread + round) % world.size());
            Future<long> direct = twice.call(peer, round);
            Future<long> from_task = runtime.spawn([&] { return twice.call(peer, -round).get(); });
            runtime.parallel_for(0, burst, [&](long /*index*/) { box.send(peer, 1); });
            round % 2 == 0 ? world.barrier() : world.barrier_async().get();
            if (direct.get() != 2 * round || from_task.get() != -2 * round) ++wrong;
        }
    });
    box.drain();
    twice.drain();
    if (wrong != 0) return fmt::format("{} answers were wrong", wrong.load());
    if (received != threads * rounds * burst) return fmt::format("{} messages arrived", received.load());
    return served == 2 * rounds * threads ? "" : fmt::format("{} calls were served", served);
}

}  // namespace tenon::check
