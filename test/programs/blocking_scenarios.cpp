// Tasks that block, at the limits of their stacks and when the job ends badly.
#include "test/programs/scenario.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>

namespace tenon::test {
namespace {

/// Returns once the task has begun, on a stack of its own.
template <class Function>
auto begin_task(Runtime& runtime, const Function& function) {
    std::atomic<bool> has_begun = false;
    auto future = runtime.spawn([&has_begun, function] {
        has_begun = true;
        return function();
    });
    runtime.wait_until([&] { return has_begun.load(); });
    return future;
}

/// Blocks that many tasks at once, each waiting for the one before it. Prints their number, and the KiB that each
/// takes.
int block_at_once(const Arguments& arguments) {
    Runtime runtime;
    const auto count = static_cast<std::size_t>(std::stoi(arguments.at(0)));
    const auto memory = [] { return status_field("VmRSS") + status_field("VmPTE"); };
    std::atomic<bool> may_end = false;
    std::vector<Future<void>> tasks(count);
    const long before = memory();
    for (std::size_t index = 0; index < count; ++index) {
        tasks[index] = begin_task(runtime, [&, index] {
            index == 0 ? runtime.wait_until([&] { return may_end.load(); }) : tasks[index - 1].wait();
        });
    }
    const long taken = memory() - before;
    may_end = true;
    tasks.back().wait();
    say(count, " ", taken / static_cast<long>(count));
    return 0;
}

/// A thousand tasks block on calls that rank 1 begins only once ten are blocked. Prints the most that were blocked at
/// once.
int block_in_waves(const Arguments& /*arguments*/) {
    Runtime runtime;
    const auto nothing = runtime.world().procedure<void()>([] {});
    if (runtime.world().rank() == 1) {
        while (!std::filesystem::exists("ten")) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        std::this_thread::sleep_for(std::chrono::milliseconds(100));  // in which an eleventh task would show itself
    }
    int blocked = 0;
    int most = 0;
    for (int i = 0; runtime.world().rank() == 0 && i < 1000; ++i) {
        std::ignore = runtime.spawn([&] {
            if (++blocked == 10 && most < 10) std::ofstream("ten") << '\n';
            most = std::max(most, blocked);
            nothing.call(1).get();
            --blocked;
        });
    }
    runtime.retire_workers();
    nothing.drain();
    if (runtime.world().rank() == 0) say(most);
    return 0;
}

/// Each rank makes many calls, each of which blocks on a chain of further calls between the ranks.
int call_back_and_forth(const Arguments& /*arguments*/) {
    Runtime runtime;
    const int other = 1 - runtime.world().rank();
    Procedure<int(int)> hop;
    hop = runtime.world().procedure<int(int)>(
        [&](int hops) { return hops == 0 ? 0 : 1 + hop.call(other, hops - 1).get(); });
    runtime.world().barrier();
    std::vector<Future<int>> answers(2000);
    for (Future<int>& answer : answers) answer = hop.call(other, 5);
    int total = 0;
    for (Future<int>& answer : answers) total += answer.get();
    hop.drain();
    say(total);
    return 0;
}

/// A task makes a Runtime, waits in it for another task of the first, and ends it with a task queued.
int nest_runtimes(const Arguments& /*arguments*/) {
    Runtime outer;
    std::atomic<bool> may_go_on = false;
    Future<bool> nesting = begin_task(outer, [&] {
        bool has_run = false;
        {
            Runtime inner;
            inner.wait_until([&] { return may_go_on.load(); });
            std::ignore = inner.spawn([&] { has_run = true; });
        }
        return has_run;
    });
    std::ignore = outer.spawn([&] { may_go_on = true; });
    say(nesting.get() ? "run" : "dropped");
    return 0;
}

[[gnu::noinline]] int fill_stack(long kibibytes) {
    std::array<volatile char, 1024> frame;
    frame.front() = 1;
    asm volatile("" : : "r"(frame.data()) : "memory");  // or Clang would keep only that byte
    return kibibytes == 0 ? 0 : fill_stack(kibibytes - 1) + frame.front();
}

/// A task uses that many KiB of stack. "inline" has `get` run it, and "stray" has it read a bad address instead. A
/// third argument gives the program its own handler for SIGSEGV.
int use_stack(const Arguments& arguments) {
    if (arguments.size() > 2) std::ignore = std::signal(SIGSEGV, [](int /*signal*/) { std::_Exit(42); });
    Runtime runtime;
    const auto task = [&] {
        if (arguments.at(0) != "stray") return fill_stack(std::stol(arguments.at(1)));
        return *reinterpret_cast<volatile int*>(std::stol(arguments.at(1)));  // NOLINT(performance-no-int-to-ptr)
    };
    say((arguments.at(0) == "inline" ? runtime.spawn(task) : begin_task(runtime, task)).get());
    return 0;
}

[[gnu::noinline]] void after_resumption() { say("resumed"); }

[[gnu::noinline]] void suspend_and_throw(Runtime& runtime, std::atomic<int>& arrivals) {
    std::vector<int> kept(100, 1);
    try {
        throw std::range_error("kept");
    } catch (const std::range_error&) {
        ++arrivals;
        runtime.wait_until([&] { return arrivals == 3; });
        after_resumption();
    }
    arrivals += kept.back() - 1;
}

/// For debuggers: three tasks meet while each handles an exception.
int meet_in_handlers(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::atomic<int> arrivals = 0;
    for (int task = 0; task < 3; ++task) std::ignore = runtime.spawn([&] { suspend_and_throw(runtime, arrivals); });
    runtime.retire_workers();
    return 0;
}

/// Rank 0's tasks wait for messages that never come, for each other and for a mutex. Both ranks wait in a barrier
/// first.
int stall_in_tasks(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    Mutex mutex;
    std::vector<Future<void>> tasks;
    tasks.reserve(4);
    const auto receive = [&] {
        int number = 0;
        world.receive(1, number, 7);
    };
    if (world.rank() == 0) {
        tasks.push_back(begin_task(runtime, receive));
        tasks.push_back(begin_task(runtime, [&] {
            const std::scoped_lock lock(mutex);
            receive();
        }));
        tasks.push_back(begin_task(runtime, [&] { tasks.front().wait(); }));
        tasks.push_back(begin_task(runtime, [&] { const std::scoped_lock lock(mutex); }));
    }
    world.barrier();
    runtime.wait_until([] { return false; });
    return 0;
}

/// Tasks are suspended when the job ends badly. Each says how its wait has ended. With "unwinding", main throws past
/// the Runtime; with "dying", rank 1 dies while main waits.
int end_beside_suspended_tasks(const Arguments& arguments) try {
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    const Team& world = runtime.world();
    if (world.rank() == 1) {
        world.barrier();
        std::_Exit(0);
    }
    std::vector<Future<void>> tasks;
    const auto block_in = [&](const std::function<void()>& wait) {
        tasks.push_back(begin_task(runtime, [wait] {
            try {
                wait();
            } catch (const Error& error) {
                std::cout << "task: " << error.what() << '\n';
            }
        }));
    };
    block_in([&] { runtime.wait_until([] { return false; }); });
    block_in([&] {
        int number = 0;
        world.receive(0, number);
    });
    if (arguments.at(0) == "unwinding") throw std::range_error("unwound");
    try {
        world.barrier();
        world.barrier();
    } catch (const PeerFailed&) {
        // The end of the Runtime would cancel a task that has not been resumed yet.
        for (const Future<void>& task : tasks) {
            while (!task.ready()) std::this_thread::yield();
        }
        say("main");
    }
    return 0;
} catch (const std::range_error& error) {
    say(error.what());
    return 0;
}

/// Main waits for a coroutine whose task is suspended, and then a "task" or a "handler" calls exit().
int exit_from_task(const Arguments& arguments) {
    static Runtime runtime;
    const auto box = runtime.world().mailbox<int>([](int, int) { std::exit(3); });
    Future<void> never = begin_task(runtime, [] { runtime.wait_until([] { return false; }); }).then([] {});
    if (arguments.at(0) == "task") std::ignore = runtime.spawn([] { std::exit(3); });
    if (arguments.at(0) == "handler") box.send(runtime.world().rank(), 0);
    never.get();
    return 1;
}

/// A task is stuck in a call that runs no other task, until another task has run. With "send", rank 1 handles no
/// message before that. With "ready", the task tests a future in a loop.
int depend_on_a_later_task(const Arguments& arguments) {
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    const Team& world = runtime.world();
    const auto flag = world.allocate<int>(1);
    const auto box = world.mailbox<std::string>([](int, const std::string& /*text*/) {});
    const auto stuck = [&] {
        Future<void> later = runtime.spawn([&] { flag.add(1, 0, 1); });
        while (arguments.at(0) == "ready" && !later.ready()) continue;
        for (int i = 0; i < 10'000; ++i) box.send(1, std::string(1000, 'x'));
    };
    if (world.rank() == 0) (arguments.at(1) == "inline" ? runtime.spawn(stuck) : begin_task(runtime, stuck)).get();
    while (world.rank() == 1 && std::atomic_ref(flag.local()[0]) == 0) std::this_thread::yield();
    box.drain();
    if (world.rank() == 0) say("done");
    return 0;
}

int show_thread_of_task(const Arguments& /*arguments*/) {
    Runtime runtime(Settings{{"scheduler_workers", "1"}});
    bool may_end = false;
    Future<std::thread::id> task = begin_task(runtime, [&] {
        runtime.wait_until([&] { return may_end; });
        return std::this_thread::get_id();
    });
    may_end = true;
    say(task.get() == std::this_thread::get_id() ? "main" : "deputy");
    return 0;
}

Future<int> identity(int value) { co_return value; }

Future<int> fail_at_once() {
    throw std::range_error("at once");
    co_return 0;
}

/// Threads use coroutines and a mutex, which belong to no Runtime, while main makes Runtimes and ends them.
int outlive_runtimes(const Arguments& /*arguments*/) {
    std::atomic<bool> stop = false;
    Mutex mutex;
    std::atomic<long> wrong = 0;
    const auto work = [&] {
        while (!stop) {
            const std::scoped_lock lock(mutex);
            wrong += identity(1).get() - 1;
            try {
                wrong += 1 + fail_at_once().get();
            } catch (const std::range_error&) {
                std::this_thread::yield();
            }
        }
    };
    const std::array threads = {std::jthread(work), std::jthread(work)};
    for (int i = 0; i < 30; ++i) const Runtime runtime;
    stop = true;
    say(wrong.load());
    return 0;
}

}  // namespace

Scenarios blocking_scenarios() {
    return {{"block-at-once", block_at_once},
            {"block-in-waves", block_in_waves},
            {"call-back-and-forth", call_back_and_forth},
            {"nest-runtimes", nest_runtimes},
            {"use-stack", use_stack},
            {"meet-in-handlers", meet_in_handlers},
            {"stall-in-tasks", stall_in_tasks},
            {"end-beside-suspended-tasks", end_beside_suspended_tasks},
            {"exit-from-task", exit_from_task},
            {"depend-on-a-later-task", depend_on_a_later_task},
            {"show-thread-of-task", show_thread_of_task},
            {"outlive-runtimes", outlive_runtimes}};
}

}  // namespace tenon::test
