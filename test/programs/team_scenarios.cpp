#include "test/programs/scenario.hpp"

#include <malloc.h>
#include <unistd.h>
#include <thread>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>

namespace tenon::test {
namespace {

/// Bytes from malloc, bytes of shared memory, and descriptors.
std::array<long, 3> holdings() {
    std::ifstream statm("/proc/self/statm");
    long shared_pages = 0;
    statm >> shared_pages >> shared_pages >> shared_pages;
    return {static_cast<long>(::mallinfo2().uordblks), shared_pages * ::getpagesize(),
            std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})};
}

/// Makes, uses and drops that many teams, and says whether the process holds more at the end than after a tenth of
/// them.
int churn_teams(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const int teams = std::stoi(arguments.at(0));
    std::vector<int> data(1000);
    std::array<long, 3> before{};
    for (int round = 0; round < teams; ++round) {
        if (round == teams / 10) before = holdings();
        const Team team = world.split((world.rank() + round) % 3 == 0 ? 0 : 1, -world.rank());
        team.allreduce(data, sum);
        std::ignore = team.barrier_async();
        if (round % 10 != 0) continue;
        const auto cells = team.allocate<int>(1000);
        team.mailbox<int>([](int, int) {}).drain();
    }
    const std::array<long, 3> after = holdings();
    // The limits allow for a few dropped teams that have not been freed yet. A leak of ten bytes per team would exceed
    // them.
    const bool is_flat = after[0] - before[0] < 90'000 && after[1] - before[1] < 500'000 && after[2] == before[2];
    say(is_flat ? "flat"
                : "grew by " + std::to_string(after[0] - before[0]) + " and " + std::to_string(after[1] - before[1]));
    return 0;
}

/// The last rank drops a team, or with an argument dies, while the others await its barrier.
int desert_team(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const auto never = world.allocate<int>(1);
    Team team = world.split(0);
    try {
        if (world.rank() != world.size() - 1) {
            const Future<void> barrier = team.barrier_async();
            while (!barrier.ready()) {
            }
            team.barrier();
        }
        if (!arguments.empty()) ::_exit(0);
        team = {};
        never.wait_until(0, [](int value) { return value != 0; });
    } catch (const PeerFailed& error) {
        say("PeerFailed ", error.rank(), ": ", error.what());
    }
    return 0;
}

/// Each rank but the last leaves a barrier unfinished.
int leave_unfinished(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team team = runtime.world().split(0);
    if (team.rank() != team.size() - 1) {
        std::ignore = team.barrier_async();
        return 0;
    }
    ::usleep(50'000);
    team.barrier();
    say("passed");
    return 0;
}

int broadcast_then_reduce(const Arguments& /*arguments*/) {
    Runtime runtime;
    int value = runtime.world().rank() + 7;
    runtime.world().broadcast(value, 0);
    say(value);
    say(runtime.world().allreduce(value, sum));
    return 0;
}

Future<void> sum_in_coroutine(const Team& team, std::vector<int>& data) { co_await team.allreduce_async(data, sum); }

/// A barrier in which no rank reads its messages. It counts in a file of the working folder, which all ranks share.
void meet_outside_tenon(const Team& team, int meeting) {
    const std::string file = "arrivals-" + std::to_string(::getppid());
    std::ofstream(file, std::ios::app) << '.';
    while (std::cmp_less(std::filesystem::file_size(file), meeting * team.size()))
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// HOW world|dropped|kept: the ranks disagree in the last call on the world, on a team that then ends, or on one that
/// outlives the Runtime. No rank catches an error, and each returns 0.
int disagree_at_last(const Arguments& arguments) {
    const std::string& how = arguments.at(0);
    std::vector<int> data;
    Team kept;
    Runtime runtime;
    const Team team = arguments.at(1) == "world" ? runtime.world() : runtime.world().split(0);
    if (arguments.at(1) == "kept") kept = team;
    data.resize(team.rank() == 0 ? 1 : 2);
    // A root only sends. But its call would throw if an earlier wait had already read what a faster peer sent next.
    meet_outside_tenon(team, 1);
    if (how == "roots") team.broadcast(data[0], team.rank());
    if (how == "extra" && team.rank() == 0) team.broadcast(data[0], 0);
    meet_outside_tenon(team, 2);
    if (how == "dropped-future") std::ignore = team.allreduce_async(data, sum);
    if (how == "dropped-coroutine") sum_in_coroutine(team, data).wait();
    if (how == "dropped-name") team.allreduce_async(data, sum, {.name = "w"}).wait();
    if (how == "deserted-future" && team.rank() == 0) std::ignore = team.barrier_async();
    return 0;
}

/// All ranks catch the error of the job's last call.
int catch_at_last(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::vector<int> data(runtime.world().rank() == 0 ? 1 : 2);
    try {
        runtime.world().allreduce(data, sum);
    } catch (const UsageError& error) {
        say(error.what());
    }
    return 0;
}

/// Rank r gives r words to a gatherv, and takes them back by a scatterv, 100 times. Then rank 0 broadcasts a string.
int gather_and_scatter(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    std::vector<std::size_t> counts(static_cast<std::size_t>(world.size()));
    std::iota(counts.begin(), counts.end(), 0);
    std::vector<std::uint64_t> own(static_cast<std::size_t>(world.rank()));
    std::vector<std::uint64_t> all(counts.size() * counts.size());
    for (int round = 0; round < 100; ++round) {
        world.gatherv(own, all, counts, 0);
        world.scatterv_async(all, counts, own, 0).get();
    }
    std::string text = "text";
    world.broadcast_object(text, 0);
    return 0;
}

/// The ranks make mismatched collective calls after unequal numbers of calls. The world team cannot recover from that.
int break_world(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const Team gate = world.split(0);
    for (int i = 0; world.rank() == 0 && i < 100; ++i) std::ignore = world.barrier_async();
    gate.barrier();
    for (int call = world.rank() == 0 ? 1 : 0; call < 3; ++call) {
        try {
            if (call == 1) gate.barrier();
            std::ignore = world.allreduce(1, sum);
        } catch (const UsageError& error) {
            if (call == 2) say(error.what());
        }
    }
    return 0;
}

/// Fills the heap from a team and from the world in turn, and reduces while it is full.
int fill_in_turn(const Arguments& /*arguments*/) {
    Runtime runtime(Settings{{"memory_limit", "4M"}});
    const Team team = runtime.world().split(0, -runtime.world().rank());
    std::vector<int> data(100'000);
    for (int round = 0; round < 60; ++round) {
        const auto all = (round % 2 == 0 ? team : runtime.world()).allocate<char>(4'100'000);
        if (round == 59) team.allreduce(data, sum);
    }
    return 0;
}

/// A broadcast, an allreduce and an allgatherv of more than 2^32 elements.
int move_huge(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const std::size_t count = (std::size_t{1} << 32) + 1001;
    std::vector<unsigned char> data(count);
    const auto pattern = [](std::size_t i) { return static_cast<unsigned char>(i + (i >> 12) + (i >> 32)); };
    const auto is_times = [&](int factor) {
        bool holds = true;
        for (std::size_t i = 0; i < count; ++i) holds &= data[i] == static_cast<unsigned char>(pattern(i) * factor);
        return holds;
    };
    for (std::size_t i = 0; world.rank() == 0 && i < count; ++i) data[i] = pattern(i);
    world.broadcast(data, 0);
    world.allreduce(data, sum);
    const bool is_summed = is_times(world.size());

    std::vector<std::size_t> counts(static_cast<std::size_t>(world.size()));
    counts.back() = count;
    if (world.rank() != world.size() - 1) std::ranges::fill(data, 0);
    world.allgatherv(std::span(data).first(counts[static_cast<std::size_t>(world.rank())]), data, counts);
    say(is_summed && is_times(world.size()) ? "right" : "wrong");
    return 0;
}

/// Prints the barrier component of the world, of two more teams, and of a team that is made after those two have been
/// dropped.
int name_barriers(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const auto use = [](const Team& team) {
        const Symmetric<int> entered = team.allocate<int>(1);
        for (int round = 1; round <= 50; ++round) {
            entered.add(0, 0, 1);
            team.barrier();
            if (entered.get(0, 0) < round * team.size()) say("WRONG");
        }
        return team.selected("barrier");
    };
    std::string names = use(world);
    {
        const Team second = world.split(0, -world.rank());
        const Team third = world.split(0);
        names += ' ' + use(second);
        names += ' ' + use(third);
    }
    // The hardware groups are freed only a few collectives after all ranks have dropped the teams that held them.
    for (int round = 0; round < 100; ++round) std::ignore = world.allocate<int>(1);
    say(names, ", then ", use(world.split(0)));
    return 0;
}

/// Makes one call and no other. With the argument `async`, it never collects the future.
int broadcast_once(const Arguments& arguments) {
    std::array<long, 2> values{};
    Runtime runtime;
    if (arguments.at(0) == "async") {
        const Future<void> done = runtime.world().broadcast_async(std::span(values), 1);
        runtime.wait_until([&] { return done.ready(); });
    } else {
        runtime.world().broadcast(std::span(values), 1);
    }
    return 0;
}

}  // namespace

Scenarios team_scenarios() {
    return {{"name-barriers", name_barriers},
            {"churn-teams", churn_teams},
            {"desert-team", desert_team},
            {"leave-unfinished", leave_unfinished},
            {"broadcast-then-reduce", broadcast_then_reduce},
            {"disagree-at-last", disagree_at_last},
            {"broadcast-once", broadcast_once},
            {"catch-at-last", catch_at_last},
            {"gather-and-scatter", gather_and_scatter},
            {"break-world", break_world},
            {"fill-in-turn", fill_in_turn},
            {"move-huge", move_huge}};
}

}  // namespace tenon::test
