#include "base/staging/staging_group.hpp"

#include "base/progress/lost_errors.hpp"
#include "base/staging/cache.hpp"
#include "base/team/team_state.hpp"
#include "mca_params/values.hpp"
#include "utils/host_name.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <map>

namespace tenon {
namespace base {

StagingGroup::StagingGroup(Team team) : team_(std::move(team)), state_(team_.state()) {}

void StagingGroup::together(const std::function<void()>& step) const {
    std::string failure;
    try {
        step();
    } catch (const StagingFailed& shared) {
        failure = shared.what();
    } catch (...) {
        failure = fmt::format("rank {} on {}: {}", state_.group().in_world(rank()), utils::host_name(),
                              message_of(std::current_exception()));
    }
    const int lowest = team_.allreduce(failure.empty() ? team_.size() : rank(), min);
    if (lowest < team_.size()) throw StagingFailed(share(failure, lowest));
}

std::string StagingGroup::share(std::string text, int root) const {
    std::size_t size = text.size();
    team_.broadcast(size, root);
    text.resize(size);
    team_.broadcast(text, root);
    return text;
}

// All ranks try to create a marker file of the same name. In each physical directory exactly one rank succeeds, and
// writes its rank into the marker. The other ranks that see this directory read the winner from there.
int StagingGroup::color_of(const Path& directory, bool may_be_read_only) const {
    std::string id;
    together([&] {
        if (directory.empty()) throw Error("the directory has no name");
        make_folders(directory);
        id = Lease::draw_id();
    });
    id = share(id, 0);
    const bool stays_alone = may_be_read_only && ::faccessat(AT_FDCWD, directory.c_str(), W_OK, AT_EACCESS) != 0;
    std::optional<Lease> marker;
    together([&] {
        if (stays_alone) return;
        try {
            marker = Lease::try_take(directory, id, std::to_string(rank()));
        } catch (const Error&) {  // the disk may be full of files that a dead job has left
            Lease::sweep(directory);
            Lease::sweep(Cache(directory).folder());
            marker = Lease::try_take(directory, id, std::to_string(rank()));
        }
    });

    int winner = rank();
    together([&] {
        if (stays_alone) return;
        if (marker) return Lease::sweep(directory);
        await_file(directory, [&] {
            const std::optional<std::string> note = Lease::note_of(directory, id);
            winner = static_cast<int>(params::parse_integer(note.value_or("")).value_or(-1));
            return winner >= 0;
        });
    });
    return winner;
}

std::vector<int> StagingGroup::leaders_of(const Path& directory, bool may_be_read_only) const {
    std::vector<int> leaders = team_.allgather(color_of(directory, may_be_read_only));
    std::map<int, int> lowest_by_winner;
    for (int member = 0; int& one : leaders) one = lowest_by_winner.try_emplace(one, member++).first->second;
    return leaders;
}

bool StagingGroup::is_first_on_node(const std::vector<int>& leaders) const {
    return std::ranges::none_of(state_.job_map().local_ranks, [&](int in_world) {
        const int other = state_.group().from_world(in_world);
        return other >= 0 && other < rank() &&
               leaders[static_cast<std::size_t>(other)] == leaders[static_cast<std::size_t>(rank())];
    });
}

void StagingGroup::await(const std::function<bool()>& holds) const {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    Clock::time_point next_check = start;
    state_.engine().wait({Activity::file}, [&] {
        if (Clock::now() < next_check) return false;
        if (holds()) return true;
        const Clock::time_point now = Clock::now();
        next_check = now + std::min<Clock::duration>((now - start) / 8, std::chrono::seconds(1));
        return false;
    });
}

void StagingGroup::await_file(const Path& file, const std::function<bool()>& is_there) const {
    const std::chrono::nanoseconds timeout = state_.parameters()["stage_timeout"].duration();
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    await([&] {
        const bool is_late = std::chrono::steady_clock::now() > deadline;
        if (is_there()) return true;
        if (!is_late) return false;
        throw Error(fmt::format("what another rank has written in {} has not shown here within stage_timeout ({})",
                                utils::quote(file.native()), params::format_duration(timeout)));
    });
}

}  // namespace base

Team Team::split_by_directory(const std::filesystem::path& directory) const {
    return split(base::StagingGroup(*this).color_of(directory));
}

}  // namespace tenon
