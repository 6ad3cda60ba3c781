// The private interface that the MPI binding needs. This header is not installed, and carries no promise of
// compatibility.
#pragma once

#include "base/bootstrap/host_mpi.hpp"
#include "base/coll/call.hpp"
#include "framework/meter.hpp"
#include "framework/recorder_pool.hpp"

#include <tenon/detail/request.hpp>
#include <tenon/export.hpp>
#include <tenon/gathering.hpp>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

namespace tenon::base {
class Job;
class TeamHold;
class TeamState;
}  // namespace tenon::base

namespace tenon::detail {

/// A team that stands for a communicator. One thread at a time may use it. Once a call has thrown, it may only be
/// destroyed.
class TENON_API GuestTeam {
public:
    /// What the selection has chosen for a call. It is equal on all ranks.
    struct Choice {
        enum class Taker : std::uint8_t { tenon, mpi_by_priority, mpi_by_list, mpi_by_rule, nobody };

        Taker taker;
        std::uint8_t side;        ///< of a live experiment, or else 0
        framework::Meter* meter;  ///< of the component that stands for the MPI, if that is chosen and metered
    };

    /// Maps the memory of the team's ranks on this node, so that no call can fail for that. Throws OutOfMemory.
    explicit GuestTeam(std::shared_ptr<base::TeamHold> hold);

    [[nodiscard]] int rank() const noexcept;
    [[nodiscard]] int size() const noexcept;

    /// `size` is that of a block. Call this once for each call, before any of the functions below. If `synchronises`,
    /// no rank could leave the call before all have entered it, and a live experiment may change sides first.
    Choice choose(framework::Operation operation, std::size_t size, bool synchronises);

    /// The same for a gatherv or a scatterv, which no component serves. Tenon takes it only if a list or a rule has
    /// given Tenon the largest gathers or scatters, which is `operation`.
    [[nodiscard]] Choice choose_for_unequal(framework::Operation operation) const noexcept;

    void barrier();

    [[nodiscard]] bool is_in_experiment() const noexcept;

    /// Fills in the reduction of `for_component`.
    void set_reduction(const base::Call& call, tenon_coll_call& for_component, const Reducer& reducer);

    /// These two fill in the signature of `for_component`.
    void run(const base::Call& call, tenon_coll_call& for_component);
    /// See GuardedGuestCall.
    void run_guarded(const base::Call& call, tenon_coll_call& for_component, bool& has_begun);

    /// A gatherv or a scatterv. No rank ends it before all have begun it.
    void run(const UnequalRequest& request);

    /// Collective: a step before `call`.
    [[nodiscard]] bool is_true_anywhere(const base::Call& call, bool own);

    /// Throws OutOfMemory unless each rank of this node could use `size` more bytes.
    void require_memory(std::size_t size) const;

    /// Takes the place of a call that this rank cannot make, so that it fails on all ranks. Throws `error`.
    [[noreturn]] void refuse(const char* call, const std::exception_ptr& error);

private:
    std::shared_ptr<base::TeamHold> hold_;
    base::TeamState* team_;
    const void* first_side_;  // the components with which the team began
};

/// The job beneath an MPI program.
class TENON_API GuestRuntime {
public:
    /// Collective. `gathering` must work until `shut_down` has returned.
    GuestRuntime(const Gathering& gathering, base::HostMpi& host);

    /// Collective. If it is not called, the destructor frees the job without waiting for any rank.
    void shut_down() noexcept;

    [[nodiscard]] std::uint64_t team_calls() const;
    [[nodiscard]] bool is_metered() const;
    /// Null unless the job leaves a run record.
    [[nodiscard]] framework::RecorderPool* recorders() const;
    [[nodiscard]] bool spans_nodes(std::span<const int> world_ranks) const;

    [[nodiscard]] GuestTeam world() const;

    /// Collective over `world_ranks`, which are the processes of `gathering`.
    [[nodiscard]] GuestTeam form_team(std::vector<int> world_ranks, const Gathering& gathering) const;

    /// Handles the packets that have arrived. Throws if the job has failed.
    void poll() const;

    /// Whether this is one of Tenon's own threads.
    [[nodiscard]] static bool is_background_thread() noexcept;

private:
    std::shared_ptr<base::Job> job_;
};

}  // namespace tenon::detail
