#pragma once

#include "tools/check/coll_case.hpp"
#include "tools/check/simulator/simulator.hpp"

#include <string>
#include <vector>

namespace tenon::check {

/// One simulated rank's tenon_coll_call for a case, built as the runtime or a composite would.
class SimulatedCall {
public:
    /// `per_byte` is the simulated time that `combine` takes.
    SimulatedCall(Simulator::Rank& rank, const CollCase& one, const CollCase::Buffers& buffers, double per_byte);
    SimulatedCall(const SimulatedCall&) = delete;
    SimulatedCall& operator=(const SimulatedCall&) = delete;
    ~SimulatedCall() = default;

    /// Unless the call is in place, moves the input to read-only pages that an inaccessible one follows. A store to the
    /// input, or a load past its end, then crashes.
    void protect_input();

    /// Throws Error if the component misuses `combine`.
    utils::PolledCoroutine run(std::uint64_t signature);

private:
    static tenon_status combine(void* reducer, void* result, const void* left, const void* right, std::size_t size);
    const std::size_t* offsets_from(const std::vector<std::size_t>& counts, std::vector<std::size_t>& offsets) const;

    Simulator::Rank& rank_;
    const CollCase& case_;
    std::span<const std::byte> input_;
    double per_byte_;
    tenon_coll_call call_{};
    std::vector<std::size_t> input_offsets_;
    std::vector<std::size_t> output_offsets_;
    std::vector<std::byte> copy_;  // the input of an alltoall in place
    utils::Mapping pages_;         // a protected input
    std::string misuse_;
};

}  // namespace tenon::check
