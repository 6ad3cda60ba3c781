// The conformance cases in the simulator. Each throws Error with the first fault.
#pragma once

#include "tools/check/coll_lists.hpp"
#include "tools/check/simulator/simulator.hpp"

#include <tenon/error.hpp>

#include <span>

namespace tenon::check {

/// In place of a straggler: all ranks enter the barrier at pseudo-random times, or each as it leaves the one before.
inline constexpr int no_straggler = -1;
inline constexpr int back_to_back = -2;

/// Checks that no rank leaves a barrier before all have entered it, and that every rank leaves. There is a barrier for
/// each of `stragglers`, which that rank enters only after all others have gone idle.
void check_barrier(Simulator& simulator, std::span<const int> stragglers);

/// The same, with a pseudo-random straggler in every second barrier.
void check_barrier(Simulator& simulator, int barriers);

/// A rank has ended a call with the wrong result, or one that it should not have ended.
class WrongResult : public Error {
public:
    using Error::Error;
};

/// Runs coll cases in a simulator, and owns the ranks' buffers.
class CollSimulation {
public:
    struct Options {
        /// If not 0, then about once in that many calls a rank enters only after all others have gone idle, and so have
        /// run as far ahead as they can.
        std::uint64_t straggler_interval = 0;
        int late_rank = -1;                    ///< is such a straggler in the first call
        std::size_t late_interval = SIZE_MAX;  ///< and again after that many calls
        int odd_rank = -1;                     ///< has another signature than all other ranks
        bool protects_input = false;           ///< see SimulatedCall::protect_input
    };

    /// `memory_size` is from `memory_for`, and the simulator must have that much `memory`.
    CollSimulation(Simulator& simulator, std::size_t memory_size);

    /// Runs the cases, each rank at its own pace, and compares the results with the serial reference. Unless the model
    /// has jitter, the returned cost is that of the calls alone.
    Simulator::Cost run(std::span<const CollCase> cases, const Options& options);

private:
    struct Progress;

    utils::PolledCoroutine make_calls(Simulator::Rank& rank, std::span<const CollCase> cases,
                                      std::span<Progress> progress, Options options);

    Simulator& simulator_;
    utils::Mapping ordinary_;
    std::vector<CollCase::Memory> memories_;  // by rank
};

/// Makes a CollSimulation for one run.
Simulator::Cost check_coll(Simulator& simulator, std::span<const CollCase> cases, std::uint64_t straggler_interval = 0);

}  // namespace tenon::check
