// Jobs for live experiments and site files.
#include "test/programs/scenario.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

namespace tenon::test {
namespace {

long lines_in(const std::string& file) {
    std::ifstream log(file);
    return std::count(std::istreambuf_iterator<char>(log), {}, '\n');
}

/// FILE COUNT: runs a solver's loop on the world and on its halves, and checks every result. The loop ends when FILE
/// has COUNT lines or, if FILE is "-", after COUNT steps.
int iterate(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const Team half = world.split(world.rank() % 2);
    const Symmetric<long> steps = world.allocate<long>(1);
    const auto is_over = [&](long step) {
        return (arguments.at(0) == "-" ? step : lines_in(arguments.at(0))) >= std::stol(arguments.at(1));
    };
    bool is_right = true;
    for (long step = 1, ends = 0; ends == 0; ++step) {
        steps.put((world.rank() + 1) % world.size(), 0, step);
        step % 3 == 0 ? world.barrier_async().get() : world.barrier();
        is_right &= steps.local()[0] == step;
        std::vector<long> values(step % 5 == 0 ? 5000 : 3, step);
        half.allreduce(values, sum);
        half.barrier();
        is_right &= values.back() == step * half.size();
        ends = world.allreduce(world.rank() == 0 && step % 10 == 0 && is_over(step) ? 1 : 0, max);
    }
    say(is_right ? "right" : "WRONG", " with ", world.selected("barrier"));
    return 0;
}

/// Repeats `step` until the file has that many lines.
template <class Step>
void repeat_until(const Team& team, const std::string& file, long lines, Step step) {
    while (team.allreduce(team.rank() == 0 && lines_in(file) >= lines ? 1 : 0, max) == 0) step();
}

/// A tight loop, and then one of a millisecond a step, which lasts until the experiment's log has grown by six blocks.
int slow_down(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const std::string& log = arguments.at(0);
    repeat_until(world, log, lines_in(log) + 4, [&] {
        for (int step = 0; step < 5000; ++step) world.barrier();
    });
    repeat_until(world, log, lines_in(log) + 6, [] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
    return 0;
}

/// TEAM FILE: makes one call on the world, and then calls only on other teams, until FILE has 30 lines. TEAM is `copy`,
/// `workers` (all ranks but 0), or `grid`. In a grid of 2 by 2, only the row without rank 0 makes barriers.
int apart_from_world(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const int rank = world.rank();
    const std::string& kind = arguments.at(0);
    const Team team = world.split(kind == "grid" ? rank % 2 : kind == "workers" && rank == 0 ? 1 : 0);
    const Team row = world.split(rank / 2);
    world.barrier();
    if (kind != "grid") {
        if (team.size() > 1) repeat_until(team, arguments.at(1), 30, [&] { team.barrier(); });
        return 0;
    }
    for (int ends = 0; ends == 0;) {
        ends = team.allreduce(row.allreduce(rank == 0 && lines_in(arguments.at(1)) >= 30 ? 1 : 0, max), max);
        if (rank >= 2) row.barrier();
    }
    return 0;
}

/// Rank 0 leaves after one barrier. Ranks 1 and 2 are half of the job, so they cannot lead, and make many more.
int leave_followers(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const Team half = world.split(world.rank() == 1 || world.rank() == 2 ? 1 : 0);
    world.barrier();
    for (int step = 0; step < 2000 && (world.rank() == 1 || world.rank() == 2); ++step) half.barrier();
    return 0;
}

/// Makes many teams, each for a few barriers.
int use_teams_briefly(const Arguments& /*arguments*/) {
    Runtime runtime;
    for (int count = 0; count < 200; ++count) {
        const Team team = runtime.world().split(0);
        for (int step = 0; step < 10; ++step) team.barrier();
    }
    return 0;
}

/// Ends only if the root of a small broadcast may run ahead.
int run_ahead_of_broadcast(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team team = runtime.world().split(0);
    std::array value = {team.rank() + 7};
    std::array note = {0};
    if (team.rank() == 1) team.receive(0, std::span(note), 0);
    team.broadcast(value, 0);
    if (team.rank() == 0) team.send(1, std::span(note), 0);
    return value[0] == 7 ? 0 : 1;
}

/// Many quick barriers, and then 30 asynchronous ones. Rank 1 joins each only when rank 0 has been in it for 10 ms.
int slow_asynchronous_barriers(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    for (int step = 0; step < 20'000; ++step) world.barrier();
    for (int step = 0; step < 30; ++step) {
        int token = step;
        if (world.rank() == 1) world.receive(0, token);
        Future<void> done = world.barrier_async();
        if (world.rank() == 0) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
            world.send(1, token);
        }
        done.get();
    }
    return 0;
}

/// COUNT: makes that many barriers. Rank 0 prints the components.
int make_barriers(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    for (int step = std::stoi(arguments.at(0)); step > 0; --step) world.barrier();
    const int size = world.allreduce(1, sum);
    if (world.rank() == 0) say(size, " with ", world.selected("barrier"), " and ", world.selected("coll"));
    return 0;
}

}  // namespace

Scenarios experiment_scenarios() {
    return {{"iterate", iterate},
            {"slow-down", slow_down},
            {"apart-from-world", apart_from_world},
            {"leave-followers", leave_followers},
            {"use-teams-briefly", use_teams_briefly},
            {"run-ahead-of-broadcast", run_ahead_of_broadcast},
            {"slow-asynchronous-barriers", slow_asynchronous_barriers},
            {"barriers", make_barriers}};
}

}  // namespace tenon::test
