// Scenarios in which a rank is killed at a chosen moment, a job stalls, or a job runs for a long time.
#include "test/programs/scenario.hpp"
#include "test/programs/workload.hpp"
#include "utils/process_status.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

namespace tenon::test {
namespace {

using Clock = std::chrono::steady_clock;

long milliseconds_of(Clock::time_point time) {
    return std::chrono::ceil<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

void die_after(std::chrono::microseconds delay) {
    const Clock::time_point moment = Clock::now() + delay;
    say("dies at ", milliseconds_of(moment));
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    const long nanoseconds = std::chrono::nanoseconds(moment.time_since_epoch()).count();
    const itimerspec time{{}, {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}};
    timer_t timer{};
    if (::timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        ::timer_settime(timer, TIMER_ABSTIME, &time, nullptr) != 0)
        throw std::runtime_error("no timer");
}

/// PHASE RANK MICROSECONDS: kills RANK that many microseconds after PHASE has begun. If RANK is -1, no rank is killed.
int churn(const Arguments& arguments) {
    const std::string& phase = arguments.at(0);
    const bool is_doomed = arguments.at(1) == std::getenv("PMIX_RANK");
    const std::chrono::microseconds delay(std::stol(arguments.at(2)));
    say("process ", ::getpid());
    if (is_doomed && phase == "start-up") die_after(delay);
    try {
        Runtime runtime;
        Workload work(runtime);
        work.allreduce(0);
        if (arguments.at(1) == "-1") say("started");
        if (is_doomed && phase != "start-up") die_after(delay);
        for (long round = 1; phase != "shutdown"; ++round) {
            if (phase == "barrier" || phase == "start-up") work.barrier(round);
            if (phase == "allreduce") work.allreduce(round);
            if (phase == "drain") work.drain(round);
            if (phase == "call") work.call(round);
            if (phase == "exchange") work.exchange(round);
            if (phase == "suspend") work.suspend(round);
        }
    } catch (const PeerFailed& error) {
        say("PeerFailed ", error.rank(), " at ", milliseconds_of(Clock::now()), ": ", error.what());
    }
    if (!is_doomed) return 0;
    for (;;) ::pause();
}

/// WAIT RANK...: the listed ranks stop themselves with SIGSTOP before the call that WAIT names. Each rank prints its
/// process id first.
int straggle(const Arguments& arguments) {
    Runtime runtime;
    Team& world = runtime.world();
    Team odd_or_even = world.split(world.rank() % 2, world.rank());
    const auto box = world.mailbox<int>([](int, int) {});
    const auto cells = world.allocate<int>(1);
    for (int round = 0; round < 3; ++round) box.send(0, round);
    box.drain();
    say("rank ", world.rank(), " is ", ::getpid());
    world.barrier();
    if (std::ranges::count(arguments, std::to_string(world.rank())) != 0) ::raise(SIGSTOP);
    try {
        if (arguments.at(0) == "shutdown") return 0;
        if (arguments.at(0) == "barrier" || arguments.at(0) == "shrug") world.barrier();
        if (arguments.at(0) == "future") world.barrier_async().get();
        if (arguments.at(0) == "team") std::ignore = odd_or_even.allreduce(1, sum);
        if (arguments.at(0) == "drain") box.drain();
        if (arguments.at(0) == "memory" && world.rank() == 1) cells.put(0, 0, 1);
        if (arguments.at(0) == "memory" && world.rank() == 0) cells.wait_until(0, [](int value) { return value != 0; });
        say("sum ", world.allreduce(world.rank(), sum));
    } catch (const Stalled& error) {
        say("Stalled: ", error.what());
        return arguments.at(0) == "shrug" ? 0 : 3;
    }
    return 0;
}

/// MILLISECONDS: rank 1 waits that long for rank 0, and then stays in its reduction function until the file `go`
/// exists.
int linger_in_operation(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    std::vector<int> values(1 << 18);
    // Rank 0 comes only once it has seen rank 1 asleep in the call several times in a row.
    int other = ::getpid();
    if (world.rank() == 1) world.send(0, other);
    if (world.rank() == 0) world.receive(1, other);
    for (int times = 0; world.rank() == 0 && times < 5; std::this_thread::sleep_for(std::chrono::milliseconds(3)))
        times = utils::ProcessStatus::of(other).value().state == 'S' ? times + 1 : 0;
    if (world.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(arguments.at(0))));
    world.allreduce(std::span(values), [&](int left, int right) {
        static bool may_go = world.rank() != 1;
        for (; !may_go; may_go = std::filesystem::exists("go"))
            std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return left + right;
    });
    return 0;
}

/// barrier|broadcast|allreduce: each rank says its process id once it has left that call, and then stops itself.
int stop_after(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    int value = 0;
    if (arguments.at(0) == "barrier") world.barrier();
    if (arguments.at(0) == "broadcast") world.broadcast(value, world.size() - 1);
    if (arguments.at(0) == "allreduce") std::ignore = world.allreduce(value, sum);
    say(::getpid());
    ::raise(SIGSTOP);
    return 0;
}

/// Rank 0 waits from the start for a put, so no particular rank is to blame. After the given number of seconds, rank 1
/// enters a barrier with rank 2, which never arrives.
int stall_twice(const Arguments& arguments) {
    Runtime runtime;
    const Team pair = runtime.world().subset({1, 2});
    const auto cells = runtime.world().allocate<int>(1);
    if (!pair) cells.wait_until(0, [](int value) { return value != 0; });
    std::this_thread::sleep_for(std::chrono::seconds(std::stoi(arguments.at(0))));
    if (pair.rank() == 1) ::pause();
    pair.barrier();
    return 0;
}

Future<void> train_for(const Team& world, std::chrono::seconds time) {
    std::vector<int> is_time_left(1, 1);
    for (const auto end = Clock::now() + time; is_time_left[0] != 0;) {
        if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(30));
        is_time_left[0] = Clock::now() < end ? 1 : 0;
        const Named named{"step"};
        co_await world.allreduce_async(is_time_left, min, named);
    }
}

/// SECONDS: waits that long in a single Future::get, while named collectives keep completing.
int get_for_long(const Arguments& arguments) {
    Runtime runtime;
    train_for(runtime.world(), std::chrono::seconds(std::stoi(arguments.at(0)))).get();
    return 0;
}

/// SECONDS: prints the most that any rank's resident memory has grown in the second half of that time, in KiB.
int soak(const Arguments& arguments) {
    const std::chrono::duration<double> length(std::stod(arguments.at(0)));
    Runtime runtime;
    Workload work(runtime);
    long round = 0;
    const auto work_for = [&](std::chrono::duration<double> time) {
        for (const auto end = Clock::now() + time; runtime.world().allreduce(Clock::now() < end ? 1 : 0, min) != 0;) {
            work.barrier(++round);
            work.allreduce(round);
            work.drain(round);
            work.call(round);
            work.exchange(round);
            work.suspend(round);
            if (round % 8 == 0) work.come_and_go(round);
        }
    };
    std::vector<long> sizes;
    for (int tenth = 0; tenth < 10; ++tenth) {
        work_for(length / 10);
        sizes.push_back(status_field("VmRSS"));
    }
    const long growth = runtime.world().allreduce(sizes.back() - std::ranges::max(std::span(sizes).first(5)), max);
    runtime.world().allreduce(sizes, max);
    std::string series;
    for (const long size : sizes) series += ' ' + std::to_string(size);
    if (runtime.world().rank() == 0)
        say(growth, " KiB more, in ", round, " rounds; the largest rank in each tenth:", series);
    return 0;
}

/// Runs a barrier and an allreduce, and prints the largest peak resident memory of any rank, in KiB.
int meet(const Arguments& /*arguments*/) {
    Runtime runtime;
    Team& world = runtime.world();
    world.barrier();
    expect(world.allreduce(1, sum) == world.size(), "allreduce");
    const long most = world.allreduce(status_field("VmHWM"), max);
    if (world.rank() == 0) say(most);
    return 0;
}

}  // namespace

Scenarios fault_scenarios() {
    return {{"churn", churn},
            {"stop-after", stop_after},
            {"straggle", straggle},
            {"linger-in-operation", linger_in_operation},
            {"stall-twice", stall_twice},
            {"get-for-long", get_for_long},
            {"soak", soak},
            {"meet", meet}};
}

}  // namespace tenon::test
