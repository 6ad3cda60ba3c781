#include "tools/check/cases/case.hpp"

#include "base/api/team_hold.hpp"
#include "base/team/pacer.hpp"
#include "tools/check/command/event.hpp"
#include "utils/text.hpp"

#include <map>

namespace tenon::check {
namespace {

/// Gives access to Team::hold, which is protected.
struct TeamAccess : Team {
    explicit TeamAccess(const Team& closed) : Team(closed) {}
    using Team::hold;
};

framework::Selection selection_of(const framework::Framework& framework, const Team& team) {
    base::TeamState& state = state_of(team);
    const framework::TeamPlan& plan = state.components().plan();
    for (const framework::Selection* one : {&plan.barrier.selection, &plan.coll.selection}) {
        if (&one->framework() == &framework) return *one;
    }
    for (const framework::Selection& one : job_of(team).selections()) {
        if (&one.framework() == &framework) return one;
    }
    return state.pacer().selection();
}

}  // namespace

base::Job& job_of(const Team& team) { return TeamAccess(team).hold()->job(); }

base::TeamState& state_of(const Team& team) { return TeamAccess(team).hold()->team(); }

bool InJob::is_used_by(const Team& team) const {
    return std::ranges::count(selection_of(framework, team).chosen(), name) != 0;
}

void InJob::require_use() const {
    const Team& world = runtime.world();
    const framework::Selection selection = selection_of(framework, world);
    const std::string reason =
        is_used_by(world) ? ""
                          : selection.reason_against(name).value_or("it is passed over under " + selection.setting());
    if (const auto first_error = state_of(world).first_error(reason)) throw Skipped(first_error->reason);
}

Cases cases_of(const framework::Framework& framework) {
    const std::map<std::string, Cases (*)()> suites = {{"barrier", barrier_cases},     {"coll", coll_cases},
                                                       {"pacer", pacer_cases},         {"rcache", rcache_cases},
                                                       {"scheduler", scheduler_cases}, {"transport", transport_cases}};
    return suites.at(framework.name)();
}

void give_up(const std::string& fault) {
    Event{Event::failed, fault}.emit();
    ::_exit(EXIT_FAILURE);
}

}  // namespace tenon::check
