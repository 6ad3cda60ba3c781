#include "test/programs/scenario.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <thread>

namespace tenon::test {
namespace {

long thread_count() {
    const std::filesystem::directory_iterator threads("/proc/self/task");
    return std::distance(begin(threads), end(threads));
}

std::size_t bytes_in_use() { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; }

/// Runs `body` once on each worker, at the same time.
template <class Body>
void on_each_worker(Runtime& runtime, Body body) {
    std::atomic<int> arrived = 0;
    runtime.parallel_for(0, runtime.workers(), [&](int /*index*/) {
        body();
        for (++arrived; arrived < runtime.workers();) ::sched_yield();
    });
}

Future<int> await_task(Runtime& runtime) {
    co_return co_await runtime.spawn([] { return 1; });
}

int pile_up(const Arguments& /*arguments*/) {
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    std::vector<Future<int>> futures(40'000);
    for (Future<int>& future : futures) future = runtime.spawn([&] { return await_task(runtime).get(); });
    int total = 0;
    for (Future<int>& future : futures) total += future.get();
    say(total);
    return 0;
}

int descend(Runtime& runtime) {
    std::array<volatile char, 1 << 20> frame;
    frame.back() = 1;
    return runtime.spawn([&] { return descend(runtime); }).get() + frame.back();
}

int recurse_for_ever(const Arguments& /*arguments*/) {
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    try {
        descend(runtime);
    } catch (const OutOfMemory& error) {
        say(error.what());
    }
    runtime.cancel_tasks();
    return 0;
}

int lose_exceptions(const Arguments& arguments) {
    Runtime runtime;
    const auto throwing = [](const char* message) { return [message] { throw std::range_error(message); }; };
    if (!arguments.empty()) {
        for (int i = 0; i < 100; ++i) std::ignore = runtime.spawn(throwing("one of many"));
        return 0;
    }
    static auto* const never_destroyed = new Future<void>(runtime.spawn(throwing("kept")));
    never_destroyed->wait();
    std::ignore = runtime.spawn(throwing("dropped"));
    std::ignore = runtime.submit(std::array{throwing("in a job"), throwing("in a job")}, throwing("in a finaliser"));
    std::ignore = when_all(runtime.spawn(throwing("combined")), runtime.spawn(throwing("combined")));
    const auto remote = runtime.world().procedure<void()>(throwing("remote"));
    std::ignore = remote.call(0);
    remote.drain();
    return 0;
}

Future<void> retry_for_ever(Runtime& runtime) {
    while (true) {
        try {
            co_await runtime.spawn([] {});
        } catch (const Cancelled&) {
            continue;
        }
    }
}

/// Throws past the Runtime while a `then` continuation is ready but has not run. That continuation must not run during
/// the unwinding. With an argument, it throws while a coroutine retries for ever, which must not block the unwinding.
int unwind_past_coroutines(const Arguments& arguments) try {
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    if (!arguments.empty()) std::ignore = retry_for_ever(runtime);
    Future<void> job = runtime.submit(std::array{[] {}});
    std::ignore = job.then([] { say("a sequel has run"); });
    if (arguments.empty()) runtime.poll();
    throw std::range_error("unwound");
} catch (const std::range_error& error) {
    say(error.what());
    return 0;
}

/// Prints the threads that the pool has at each stage, and the milliseconds of CPU time in half a second of idling.
int idle_pool(const Arguments& /*arguments*/) {
    Runtime runtime(Settings{{"scheduler_workers", "4"}});
    const long before = thread_count();
    on_each_worker(runtime, [] {});
    const long started = thread_count();
    const auto is_asleep = [](const WorkerCounters& worker) { return worker.slept != 0; };
    while (std::ranges::count_if(runtime.worker_counters(), is_asleep) < runtime.workers() - 1) ::sched_yield();
    const std::clock_t start = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    const std::clock_t used = std::clock() - start;
    runtime.retire_workers();
    while (thread_count() > before) ::sched_yield();
    say(started - before, " ", used * 1000 / CLOCKS_PER_SEC);
    return 0;
}

/// Prints the bytes that each of a million queued tasks takes with its future, and that each leaves after its `get`.
int queue_a_million(const Arguments& /*arguments*/) {
    constexpr std::size_t count = 1'000'000;
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    std::size_t total = 0;
    const std::size_t at_start = bytes_in_use();
    for (std::size_t i = 0; i < count; ++i) total += runtime.spawn([] { return 1U; }).get();
    const std::size_t before = bytes_in_use();
    std::vector<Future<std::size_t>> futures(count);
    for (std::size_t i = 0; i < count; ++i) futures[i] = runtime.spawn([i, &total] { return total++ - i; });
    say((bytes_in_use() - before) / count, " ", (before - at_start) / count);
    return 0;
}

/// Prints the CPUs of the pool's threads.
int show_workers(const Arguments& /*arguments*/) {
    Runtime runtime;
    const std::thread::id own = std::this_thread::get_id();
    say("workers: ", runtime.workers());
    on_each_worker(runtime, [&] {
        cpu_set_t cpus;
        ::sched_getaffinity(0, sizeof cpus, &cpus);
        if (std::this_thread::get_id() != own)
            say(CPU_COUNT(&cpus) == 1 ? "on " + std::to_string(::sched_getcpu()) : "free");
    });
    return 0;
}

int show_order(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::string order;
    for (const char letter : {'a', 'b', 'c'}) {
        std::ignore = runtime.spawn([&, letter] {
            order += letter;
            std::ignore = runtime.spawn([&, letter] { order += static_cast<char>(letter - 'a' + 'A'); });
        });
    }
    runtime.spawn([&] { order += '!'; }).get();
    runtime.parallel_for(0, 3, [&](int index) { order += std::to_string(index); });
    runtime.retire_workers();
    say(order);
    return 0;
}

/// Does a little of each kind of work that a trace records. With an argument, rank 0 then throws ("failing") or exits
/// abruptly.
int do_a_bit_of_everything(const Arguments& arguments) {
    Runtime runtime(Settings{{"scheduler_workers", "2"}});
    const Team& world = runtime.world();
    on_each_worker(runtime, [] {});
    for (int i = 0; i < 2000; ++i) runtime.spawn([] {}).get();
    const auto nothing = world.procedure<void()>([] {});
    nothing.call((world.rank() + 1) % world.size()).get();
    world.barrier();
    std::ignore = world.allreduce(1, sum);
    world.allreduce_async(1, sum).get();
    if (arguments.empty() || world.rank() != 0) return 0;
    if (arguments.front() == "failing") throw std::runtime_error("planted");
    std::_Exit(1);
}

/// Rank 1 dies inside a call. Rank 0 waits for its answer in `get`, or with an argument in a loop on `ready`.
int die_in_call(const Arguments& arguments) {
    Runtime runtime;
    const auto die = runtime.world().procedure<void()>([] { std::_Exit(0); });
    if (runtime.world().rank() == 1) runtime.wait_until([] { return false; });
    Future<void> answer = die.call(1);
    while (!arguments.empty() && !answer.ready()) ::sched_yield();
    try {
        answer.get();
    } catch (const PeerFailed& error) {
        say(error.what());
    }
    return 0;
}

/// Rank 1 shuts down at once. Rank 0 calls a procedure on rank 1, and shuts down while a coroutine still awaits the
/// reply.
int call_a_rank_that_is_leaving(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto nothing = runtime.world().procedure<void()>([] {});
    if (runtime.world().rank() == 1) return 0;
    std::ignore = [](Future<void> answer) -> Future<void> {
        try {
            co_await answer;
        } catch (const RemoteError& error) {
            say(error.what());
        }
    }(nothing.call(1));
    return 0;
}

}  // namespace

Scenarios task_scenarios() {
    return {{"pile-up", pile_up},
            {"recurse-for-ever", recurse_for_ever},
            {"lose-exceptions", lose_exceptions},
            {"unwind-past-coroutines", unwind_past_coroutines},
            {"idle-pool", idle_pool},
            {"queue-a-million", queue_a_million},
            {"show-workers", show_workers},
            {"show-order", show_order},
            {"do-a-bit-of-everything", do_a_bit_of_everything},
            {"die-in-call", die_in_call},
            {"call-a-rank-that-is-leaving", call_a_rank_that_is_leaving}};
}

}  // namespace tenon::test
