#pragma once

#include "base/api/mpi_backend.hpp"
#include "bindings/mpi/arguments.hpp"
#include "bindings/mpi/call_cache.hpp"
#include "bindings/mpi/gpu_watch.hpp"
#include "utils/scratch.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon::guest {

/// Thrown on all ranks of a call that one of them could not make. Its input is intact, so they repeat it through the
/// MPI.
class HandedBack : public std::runtime_error {
public:
    HandedBack(Reason its_reason, const std::string& why) : std::runtime_error(why), reason(its_reason) {}

    Reason reason;
};

/// Makes the collectives of a communicator that has a team. After any exception, it may only be destroyed.
///
/// Components take plain bytes. So a rank *stages* a buffer that has gaps, or that may be a GPU's: the MPI copies it to
/// or from scratch memory. That is this rank's own affair, and no other rank needs to know.
///
/// But one rank alone may lack the memory for a call, or want its GPU's data left to the MPI. It then *refuses* the
/// call, and the ranks hand the communicator back. That is safe only if no rank can have ended the call or lost its
/// input:
///
///     alltoallv, gatherv, scatterv   are always like that
///     a small one-way call           is not, since ranks run ahead. Its scratch memory is reserved with the team
///     any other call                 is *guarded* (GuardedGuestCall) if it is the largest of its kind so far, and now
///                                    and then besides. It reserves scratch memory for the calls that follow
class Team {
public:
    /// The parts that all teams share.
    struct Deps {
        const Datatypes& datatypes;
        ArgumentProbe& probe;
        GpuWatch& gpu_watch;
    };

    /// What has become of a call. It has been made if `reason` is absent, and otherwise the MPI must make it.
    struct Outcome {
        Reason reason;
        framework::Meter* meter = nullptr;  ///< if not null, it counts the MPI's call
    };

    Team(detail::GuestTeam team, const Deps& deps);

    [[nodiscard]] int rank() const { return team_.rank(); }
    [[nodiscard]] Arguments& arguments() { return arguments_; }

    Outcome barrier();

    /// Makes the call that `arguments` has just described. `key` is null for a `v` form.
    Outcome make_call(const CallCache::Key* key);

    /// The way in which an equal call was made, if this one may go the same way. Otherwise null.
    [[nodiscard]] CallCache::Entry* find_equal(const CallCache::Key& key) {
        CallCache::Entry& entry = cache_.entry_for(key);
        return entry.key == key && entry.guard_weight < until_guard_ && !deps_.gpu_watch.has_runtime() ? &entry
                                                                                                       : nullptr;
    }

    /// Has the effect of `make_call`, so the ranks need not agree on which of the two they use.
    Outcome repeat(CallCache::Entry& entry) {
        if (entry.reason != Reason::absent) return {entry.reason};
        until_guard_ -= entry.guard_weight;
        team_.run(entry.call, entry.for_component);
        return {Reason::absent};
    }

    /// The bytes of that call, as the usage summary counts them.
    [[nodiscard]] std::size_t metered_bytes();

private:
    /// Of the calls that could be guarded, at least one in this many is.
    static constexpr std::int64_t guard_interval = 1024;

    /// How this rank gives one call's buffers to the component.
    struct Staging {
        [[nodiscard]] std::size_t size() const;  ///< of the scratch memory that it needs

        std::span<std::byte> input;
        std::span<std::byte> output;
        bool packs = false;
        bool unpacks = false;
        bool overwrites_input = false;
    };

    [[nodiscard]] bool may_run_ahead(const Exchange& exchange) const;
    [[nodiscard]] std::size_t scratch_size_for(const Exchange& exchange) const;
    [[nodiscard]] bool is_staged_anywhere(const Exchange& exchange);
    detail::GuestTeam::Choice choose(const Exchange& exchange);

    void remember(const CallCache::Key* key, const Exchange& exchange, Reason reason, std::int64_t guard_weight);
    void run(const CallCache::Key* key, Exchange& exchange, std::size_t& largest_so_far);
    void run_refusable(Exchange& exchange, bool is_guarded, bool is_largest);
    void run_rooted_unequal(const Exchange& exchange, const Staging& staging);
    static Staging plan_staging(const Exchange& exchange, bool has_gpu, bool must_keep_input);
    void stage(const Exchange& exchange, Staging& staging);
    static void set_buffers(Exchange& exchange, const Staging& staging);

    detail::GuestTeam team_;
    Deps deps_;
    std::size_t ranks_;
    Arguments arguments_;
    CallCache cache_;

    // Equal on all ranks:
    std::array<std::array<std::size_t, framework::operation_count>, 2> largest_blocks_{};  // by experiment side
    std::int64_t until_guard_ = guard_interval;

    utils::Scratch reserved_;  // its pages cost nothing until a call stages
    std::size_t reserved_size_;
    utils::Scratch extra_;             // for refusable calls that need more
    std::vector<std::size_t> counts_;  // of a gatherv or scatterv
};

}  // namespace tenon::guest
