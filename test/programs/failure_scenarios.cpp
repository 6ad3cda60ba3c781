#include "test/programs/scenario.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

namespace tenon::test {
namespace {

void wait_for_last_rank(Runtime& runtime, const std::string& how) {
    Team& world = runtime.world();
    const auto cells = world.allocate<int>(1);
    const auto box = world.mailbox<std::string>([](int, const std::string&) {});
    world.barrier();
    if (world.rank() == world.size() - 1) return;
    try {
        if (how == "barrier") world.barrier();
        if (how == "allreduce") std::ignore = world.allreduce(1, sum);
        if (how == "drain") box.drain();
        if (how == "memory") cells.wait_until(0, [](int value) { return value != 0; });
        while (how == "send") box.send(world.size() - 1, std::string(1'000'000, 'x'));
        if (how == "condition") runtime.wait_until([] { return false; });
        if (how == "gets") runtime.wait_until([&] { return cells.get(world.size() - 1, 0) != 0; });
        if (how == "task") runtime.spawn([&] { cells.wait_until(0, [](int value) { return value != 0; }); }).get();
        std::vector<int> buffer(100'000);
        if (how == "large-send") world.send(world.size() - 1, buffer);
        if (how == "receive") world.receive(any_rank, buffer);
        if (how == "probe") std::ignore = world.probe(any_rank);
        if (how == "receive-future") world.receive_async(any_rank, buffer).get();
        if (how == "receive-ready") {
            Future<Status> received = world.receive_async(any_rank, buffer);
            while (!received.ready()) {
            }
            received.get();
        }
        while (how == "poll") runtime.poll();
    } catch (const PeerFailed& error) {
        say("PeerFailed ", error.rank(), ": ", error.what());
    }
}

/// The first argument says how the last rank ends. The second says which call the other ranks wait in meanwhile.
int fail(const Arguments& arguments) {
    const std::string& how = arguments.at(0);
    Runtime runtime;
    wait_for_last_rank(runtime, arguments.at(1));
    if (runtime.world().rank() != runtime.world().size() - 1) return 0;
    if (how == "kill") ::raise(SIGKILL);
    if (how == "vanish") ::_exit(0);
    if (how == "throw") throw std::runtime_error("planted");
    if (how == "abort") runtime.abort(5, "out of <luck>");
    if (how == "terminate") std::thread([] { throw std::runtime_error("nobody catches this"); }).join();
    return 7;
}

/// Rank 2 returns 7. Rank 1 waits for a put that never comes, and rank 0 waits in a barrier with rank 1. With an
/// argument, rank 2 also leaves a barrier of the world or a task unfinished.
int return_behind_chain(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const auto cells = world.allocate<int>(1);
    const Team pair = world.subset({0, 1});
    if (!pair && arguments == Arguments{"barrier"}) std::ignore = world.barrier_async();
    if (!pair && arguments == Arguments{"task"})
        std::ignore = runtime.spawn([&runtime] { runtime.wait_until([] { return false; }); });
    if (!pair) return 7;
    if (world.rank() == 1) cells.wait_until(0, [](int value) { return value != 0; });
    pair.barrier();
    return 0;
}

/// Rank 1 ends its Runtime at once, and then creates a file. Rank 0 waits for that file, and then reads rank 1's
/// symmetric memory. Both ranks then start another Runtime.
int wait_for_file(const Arguments& /*arguments*/) {
    {
        Runtime runtime;
        const auto cells = runtime.world().allocate<int>(1);
        cells.local()[0] = 40 + runtime.world().rank();
        runtime.world().barrier();
        if (runtime.world().rank() == 0) {
            runtime.wait_until([] { return std::filesystem::exists("past"); });
            say(cells.get(1, 0));
        }
    }
    const std::ofstream past("past");
    Runtime next;
    say(next.world().allreduce(1, sum));
    return 0;
}

/// Rank 0 is busy for three seconds, as the argument says, and then creates a file. After its Runtime has ended, each
/// rank prints whether that file exists.
int work_for_long(const Arguments& arguments) {
    using Clock = std::chrono::steady_clock;
    const std::string& how = arguments.at(0);
    {
        Runtime runtime(Settings{{"scheduler_workers", "2"}});
        const Clock::time_point end = Clock::now() + std::chrono::seconds(3);
        if (runtime.world().rank() == 0) {
            while (how == "compute-and-poll" && Clock::now() < end) {
                for (const auto step = Clock::now() + std::chrono::microseconds(500); Clock::now() < step;) {
                }
                runtime.poll();
            }
            if (how == "task") {
                std::atomic<bool> has_begun = false;
                Future<void> task = runtime.spawn([&] {
                    has_begun = true;
                    std::this_thread::sleep_until(end);
                });
                while (!has_begun) ::sched_yield();
                task.get();
            }
            std::this_thread::sleep_until(end);
            const std::ofstream made(how);
        }
    }
    say(std::filesystem::exists(how) ? "there" : "missing");
    return 0;
}

/// Rank 1 starts a barrier and shuts down. Rank 0 joins that barrier only after 14 seconds, which is longer than a rank
/// at shutdown waits for a blocked job. Until then, rank 0 sleeps between polls or, with "thread", joins a thread that
/// waits in Tenon.
int come_late(const Arguments& arguments) {
    using Clock = std::chrono::steady_clock;
    Runtime runtime;
    const Clock::time_point end = Clock::now() + std::chrono::seconds(runtime.world().rank() == 0 ? 14 : 0);
    if (arguments.at(0) == "thread")
        std::thread([&] { runtime.wait_until([&] { return Clock::now() > end; }); }).join();
    for (; Clock::now() < end; runtime.poll()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::ignore = runtime.world().barrier_async();
    return 0;
}

/// The last rank throws, and prints the exception only a second after its Runtime has been destroyed.
int unwind_slowly(const Arguments& /*arguments*/) try {
    Runtime runtime;
    if (runtime.world().rank() == runtime.world().size() - 1) throw std::range_error("the real cause");
    runtime.world().barrier();
    return 0;
} catch (const std::range_error& error) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    say(error.what());
    return 9;
}

int exit_with_static_runtime(const Arguments& /*arguments*/) {
    static Runtime runtime;
    static const auto cells = runtime.world().allocate<int>(1);
    if (runtime.world().rank() == 1) std::exit(3);
    cells.wait_until(0, [](int value) { return value != 0; });
    return 0;
}

int throw_beside_endless_task(const Arguments& /*arguments*/) {
    static std::atomic<bool> has_begun = false;
    Runtime runtime(Settings{{"scheduler_workers", "2"}});
    std::ignore = runtime.spawn([] {
        for (has_begun = true;;) ::pause();
    });
    while (!has_begun) ::sched_yield();
    std::ignore = runtime.spawn([] { say("a queued task ran"); });
    throw std::runtime_error("planted");
}

/// Works until it is killed. It prints its process id before Tenon starts, or with an argument, after.
int toil(const Arguments& arguments) {
    if (arguments.empty()) say(::getpid());
    Runtime runtime;
    if (!arguments.empty()) say(::getpid());
    Team& world = runtime.world();
    const auto box = world.mailbox<int>([](int, int) {});
    for (;;) {
        const auto cells = world.allocate<int>(100'000);
        box.send((world.rank() + 1) % world.size(), 1);
        box.drain();
    }
}

}  // namespace

Scenarios failure_scenarios() {
    return {{"fail", fail},
            {"exit-with-static-runtime", exit_with_static_runtime},
            {"throw-beside-endless-task", throw_beside_endless_task},
            {"return-behind-chain", return_behind_chain},
            {"come-late", come_late},
            {"wait-for-file", wait_for_file},
            {"work-for-long", work_for_long},
            {"unwind-slowly", unwind_slowly},
            {"toil", toil}};
}

}  // namespace tenon::test
