#include "bindings/mpi/session.hpp"

#include "utils/at_scope_exit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <thread>
#include <utility>

namespace tenon::guest {
namespace {

// A call on blocks of this size takes about as long as two small ones.
constexpr std::size_t bytes_per_call = 2048;

// By default the MPI keeps the calls of a communicator that spans nodes, so its team is worth less.
constexpr std::uint64_t more_calls_across_nodes = 8;

/// The communicators that this thread is in the middle of freeing. Their attributes' callbacks may still make
/// collectives on them, and free others.
struct Freeing {
    MPI_Comm comm;
    const Freeing* outer;
};
thread_local const Freeing* freeing = nullptr;

bool is_being_freed(MPI_Comm comm) {
    const Freeing* one = freeing;
    while (one != nullptr && one->comm != comm) one = one->outer;
    return one != nullptr;
}

int size_of(MPI_Comm comm) {
    int size = 0;
    check(PMPI_Comm_size(comm, &size));
    return size;
}

Reason first_reason_of(MPI_Comm comm) {
    int is_inter = 0;
    check(PMPI_Comm_test_inter(comm, &is_inter));
    if (is_inter != 0) return Reason::intercommunicator;
    return size_of(comm) == 1 ? Reason::one_rank : Reason::no_team_yet;
}

/// MPI_UNDEFINED stands for a process of another job.
std::vector<int> world_ranks_of(MPI_Comm comm) {
    std::vector<int> ranks(static_cast<std::size_t>(size_of(comm)));
    std::vector<int> in_world(ranks.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Group world = MPI_GROUP_NULL;
    check(PMPI_Comm_group(comm, &group));
    check(PMPI_Comm_group(MPI_COMM_WORLD, &world));
    check(PMPI_Group_translate_ranks(group, static_cast<int>(ranks.size()), ranks.data(), world, in_world.data()));
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    return in_world;
}

// Over UCX's TCP, MPICH 4 closes a connection by a request to the peer, and stops polling once it has its answers. So a
// rank that answers from inside an earlier call never gets an answer to its own request, and hangs in MPI_Finalize.
// Tenon's last exchange is such a call. No further message can tell that all ranks have left it, so this pauses.
void let_peers_stop_polling() {
#ifdef MPICH
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
#endif
}

}  // namespace

void report(const std::string& line) { std::fputs(("tenon: " + line + '\n').c_str(), stderr); }

Session::Session(Communicators& communicators) : communicators_(communicators) {}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, last to first, while the MPI still works. So the one that
// is set here ends the session after all of the program's callbacks, which may need other ranks.
void Session::start() {
    static auto* const communicators = new Communicators;
    auto session = std::make_unique<Session>(*communicators);
    if (!session->start_runtime()) return session->finish();

    const auto on_finalize = [](MPI_Comm /*self*/, int /*attribute*/, void* /*value*/, void* /*state*/) noexcept {
        std::unique_ptr<Session> ending(std::exchange(running, nullptr));
        ending->communicators_.close();
        ending->agreement_.attempt([&] { ending->runtime_->shut_down(); });
        ending->finish();
        const bool spans_nodes = ending->spans_nodes_;
        ending.reset();
        if (spans_nodes) let_peers_stop_polling();
        return MPI_SUCCESS;
    };
    int attribute = MPI_KEYVAL_INVALID;
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &attribute, nullptr));
    check(PMPI_Comm_set_attr(MPI_COMM_SELF, attribute, nullptr));
    check(PMPI_Comm_free_keyval(&attribute));
    running = session.release();
}

bool Session::start_runtime() {
    Communicator* world = nullptr;
    const std::optional<Agreement::Failure> failure = agreement_.attempt([&] {
        datatypes_.emplace(self_.get());
        runtime_.emplace(agreement_.gathering(), static_cast<base::HostMpi&>(*this));
        gpu_watch_.emplace();  // after Tenon has loaded its own libraries
        team_calls_ = runtime_->team_calls();
        is_metered_ = runtime_->is_metered();
        recorders_ = runtime_->recorders();
        spans_nodes_ = runtime_->spans_nodes(world_ranks_of(MPI_COMM_WORLD));
        world = &communicators_.add(MPI_COMM_WORLD, Reason::one_rank);
        if (size_of(MPI_COMM_WORLD) > 1) world->team = make_team(runtime_->world());
    });
    if (failure) {
        if (!failure->why.empty()) report(failure->why + ", so the job runs on the MPI alone.");
        communicators_.close();
        return false;
    }
    if (has_gpu_anywhere(world_.get())) hand_back(*world, Reason::gpu, "");
    return true;
}

void Session::finish() {
    runtime_.reset();
    link_.drain();
}

void Session::send_all() {
    while (link_.has_unsent()) runtime_->poll();
}

bool Session::has_gpu_anywhere(MPI_Comm comm) {
    return allreduce_natively(gpu_watch_->has_runtime() ? 1 : 0, MPI_INT, MPI_MAX, comm) != 0;
}

std::unique_ptr<Team> Session::make_team(detail::GuestTeam team) {
    return std::make_unique<Team>(std::move(team), Team::Deps{*datatypes_, probe_, *gpu_watch_});
}

// Making a team holds every rank until all have come. So it follows only a call that has done the same.
Reason Session::note_call(MPI_Comm comm, Communicator* entry, Collective collective, std::size_t size) {
    if (entry == nullptr) {
        if (is_being_freed(comm)) return Reason::no_team_yet;
        entry = &communicators_.add(comm, first_reason_of(comm));
    }
    const Reason reason = entry->reason;
    if (reason != Reason::no_team_yet) return reason;
    entry->calls += 1 + size / bytes_per_call;
    if (synchronises(collective) && entry->calls >= team_calls_ * (entry->spans_nodes ? more_calls_across_nodes : 1))
        consider_team(comm, *entry);
    return reason;
}

void Session::consider_team(MPI_Comm comm, Communicator& entry) {
    std::vector<int> ranks = world_ranks_of(comm);
    // Each member sees a process of another job, if any does.
    if (std::ranges::count(ranks, MPI_UNDEFINED) != 0) return hand_back(entry, Reason::other_job, "");
    entry.spans_nodes = runtime_->spans_nodes(ranks);
    if (entry.spans_nodes && entry.calls < team_calls_ * more_calls_across_nodes) return;
    if (has_gpu_anywhere(comm)) return hand_back(entry, Reason::gpu, "");

    Agreement agreement(comm);
    const std::optional<Agreement::Failure> failure = agreement.attempt(
        [&] { entry.team = make_team(runtime_->form_team(std::move(ranks), agreement.gathering())); });
    if (failure) hand_back(entry, failure->reason, failure->why);
}

void Session::hand_back(Communicator& entry, Reason reason, const std::string& why) {
    entry.team.reset();
    entry.reason = reason;
    if (!why.empty() && !has_reported_.exchange(true))
        report(why + ", so that communicator goes on with the MPI alone.");
}

// The entry goes first, because the order of a communicator's attributes may differ from rank to rank.
int Session::free(tenon_mpi_function function, MPI_Comm* comm) {
    if (comm == nullptr || *comm == MPI_COMM_WORLD) return call(function, comm);
    communicators_.remove(*comm);
    const Freeing own{*comm, freeing};
    freeing = &own;
    const utils::AtScopeExit freed([&] { freeing = own.outer; });
    return call(function, comm);
}

std::vector<base::HostMpi::LeftCalls> Session::left_calls() const {
    std::vector<LeftCalls> all;
    for (std::size_t collective = 0; collective < collectives.size(); ++collective) {
        for (std::size_t reason = 1; reason < reason_texts.size(); ++reason)
            all.push_back({collectives[collective].name_in_summary, reason_texts[reason], left_[collective][reason]});
    }
    return all;
}

}  // namespace tenon::guest
