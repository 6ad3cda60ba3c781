#include "tools/check/cases/team_cases.hpp"

#include "base/runtime/job.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>

namespace tenon::check {

std::string on_two_teams(InJob& job, const JobCheck& check) {
    job.require_use();
    const Team& world = job.runtime.world();
    const std::string fault = check(world);
    const Team part = world.split(world.rank() % 3 == 2 ? 1 : 0, -world.rank());
    const std::string in_part = job.is_used_by(part) ? check(part) : "";
    return fault.empty() && !in_part.empty() ? "in a team that is split off, " + in_part : fault;
}

std::vector<Team> reordered_teams(InJob& job, int count) {
    job.require_use();
    const Team& world = job.runtime.world();
    std::vector<Team> teams;
    for (int index = 0; index < count; ++index) {
        Team team = world.split(0, index % 3 == 2 ? -world.rank() : (world.rank() + index / 2) % world.size());
        if (job.is_used_by(team)) teams.push_back(std::move(team));
    }
    if (teams.empty()) throw Skipped("it serves no team but the world");
    return teams;
}

std::string in_several_threads(InJob& job, const JobCheck& check) {
    const std::vector<Team> teams = reordered_teams(job, 3);
    std::vector<std::future<std::string>> threads;
    threads.reserve(teams.size());
    for (const Team& team : teams) {
        threads.push_back(std::async(std::launch::async, [&check, &team] {
            try {
                return check(team);
            } catch (const Error& error) {
                give_up(error.what());  // the other threads may be waiting for ranks that wait for this one
            }
        }));
    }
    std::string fault;
    for (std::future<std::string>& thread : threads) {
        const std::string own = thread.get();
        if (fault.empty() && !own.empty())
            fault = fmt::format("with {} teams in as many threads, {}", teams.size(), own);
    }
    return fault;
}

std::string on_passing_teams(InJob& job, const JobCheck& check) {
    job.require_use();
    const Team& world = job.runtime.world();
    const std::size_t most_alive = job.scope.by_depth(1U, 18U, 70U);
    std::deque<Team> alive;
    for (int made = 0; made < job.scope.by_depth(4, 70, 300); ++made) {
        const std::string which = fmt::format("in team {} of many that come and go", made + 1);
        job.scope.trying(which);
        const bool is_left_out = made % 2 == 1 && world.size() > 2 && world.rank() == made / 2 % world.size();
        const Team& team =
            alive.emplace_back(world.split(is_left_out ? 1 : 0, (world.rank() + made / 3) % world.size()));
        std::string fault = job.is_used_by(team) ? check(team) : "";
        if (alive.size() > most_alive) {
            const std::string in_oldest = job.is_used_by(alive.front()) ? check(alive.front()) : "";
            if (fault.empty()) fault = in_oldest;
            alive.pop_front();
        }
        if (state_of(world).first_error(fault)) return fault.empty() ? "" : fmt::format("{}, {}", which, fault);
    }
    job.scope.trying("");
    return {};
}

void repeat_for_long(InJob& job, const std::function<void()>& thousand_calls) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(job.scope.by_depth(1, 4, 600));
    for (int thousands = 0; thousands < 66; ++thousands) {
        if (state_of(job.runtime.world()).first_error(std::chrono::steady_clock::now() > end ? "late" : "")) {
            job.scope.not_covered("65536 calls in a row in a real job, which take too long here");
            break;
        }
        job.scope.trying(fmt::format("calls {} to {} in a row", thousands * 1000 + 1, thousands * 1000 + 1000));
        thousand_calls();
    }
    job.scope.trying("");
}

std::string survive_disagreement(InJob& job, const std::function<void(const Team&)>& odd,
                                 const std::function<void(const Team&)>& usual) {
    job.require_use();
    const Team team = job.runtime.world().split(0);
    if (team.size() == 1) throw Skipped("one rank always agrees");
    try {
        team.rank() == team.size() - 1 ? odd(team) : usual(team);
        return "a call ended well, although another rank had made a different one";
    } catch (const UsageError&) {
        team.barrier();
        return team.allreduce(1, sum) == team.size() ? "" : "the next allreduce was wrong";
    }
}

}  // namespace tenon::check
