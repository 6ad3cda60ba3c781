#include "tools/check/simulator/simulated_checks.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <optional>

namespace tenon::check {
namespace {

constexpr double until_all_idle = 1e10;

struct BarrierRound {
    int straggler;
    int entered = 0;
};

utils::PolledCoroutine pass_barriers(Simulator& simulator, Simulator::Rank& rank, std::span<BarrierRound> rounds) {
    for (BarrierRound& round : rounds) {
        co_await rank.pause(rank.rank() == round.straggler ? until_all_idle : simulator.network().delay());
        ++round.entered;
        co_await rank.barrier();
        if (round.entered == simulator.size()) continue;
        throw Error(fmt::format("rank {} left barrier {} when only {} of {} ranks had entered it", rank.rank(),
                                &round - rounds.data() + 1, round.entered, simulator.size()));
    }
}

/// Builds one rank's tenon_coll_call for a case, as the runtime would.
class Caller {
public:
    Caller(Simulator::Rank& rank, const CollCase& one, const CollCase::Buffers& buffers, double per_byte)
        : rank_(rank), combination_(one.combination()), per_byte_(per_byte) {
        call_.operation = one.operation();
        call_.root = one.root();
        call_.input = buffers.input.data();
        call_.output = buffers.output.data();
        call_.size = framework::has_size(one.operation()) ? one.count() * sizeof(Element) : 0;
        call_.element_size = sizeof(Element);
        if (one.reduces()) call_.combine = combine;
        call_.reducer = this;
        if (!framework::has_size(one.operation())) call_.output_offsets = fill(output_offsets_, buffers.output_counts);
        if (one.operation() == TENON_COLL_ALLTOALLV) call_.input_offsets = fill(input_offsets_, buffers.input_counts);
        if ((one.operation() == TENON_COLL_ALLTOALL || one.operation() == TENON_COLL_ALLTOALLV) &&
            call_.input == call_.output) {
            copy_.assign(buffers.input.begin(), buffers.input.end());
            call_.input = copy_.data();
        }
    }
    Caller(const Caller&) = delete;
    Caller& operator=(const Caller&) = delete;
    ~Caller() = default;

    utils::PolledCoroutine run() {
        return call_.size == 0 && call_.output_offsets == nullptr ? utils::PolledCoroutine() : rank_.call(call_);
    }

private:
    static const std::size_t* fill(std::vector<std::size_t>& offsets, const std::vector<std::size_t>& counts) {
        offsets.push_back(0);
        for (const std::size_t count : counts) offsets.push_back(offsets.back() + count * sizeof(Element));
        return offsets.data();
    }

    static tenon_status combine(void* reducer, void* result, const void* left, const void* right, std::size_t size) {
        const auto& self = *static_cast<const Caller*>(reducer);
        const auto* const first = static_cast<const Element*>(left);
        const std::size_t count = size / sizeof(Element);
        std::transform(first, first + count, static_cast<const Element*>(right), static_cast<Element*>(result),
                       self.combination_);
        self.rank_.spend(static_cast<double>(size) * self.per_byte_);
        return size % sizeof(Element) == 0 ? TENON_OK : TENON_ERROR;
    }

    Simulator::Rank& rank_;
    Combination combination_;
    double per_byte_;
    tenon_coll_call call_{};
    std::vector<std::size_t> input_offsets_;
    std::vector<std::size_t> output_offsets_;
    std::vector<Element> copy_;
};

utils::PolledCoroutine make_calls(Network& network, Simulator::Rank& rank, std::span<const CollCase> cases,
                                  std::span<std::optional<std::uint64_t>> fingerprints, std::uint64_t straggler_odds) {
    const std::size_t room = memory_for(cases) / sizeof(Element);
    const std::span symmetric(reinterpret_cast<Element*>(rank.allocate(memory_for(cases))), room);
    std::vector<Element> ordinary;
    for (std::size_t i = 0; i < cases.size(); ++i) {
        const CollCase& one = cases[i];
        ordinary.resize(one.is_symmetric(rank.rank()) ? 0 : one.room());
        const CollCase::Buffers buffers = one.prepare(rank.rank(), ordinary.empty() ? symmetric : std::span(ordinary));
        Caller caller(rank, one, buffers, network.model().per_byte_combined);
        const bool is_straggler = straggler_odds != 0 && network.draw() % straggler_odds == 0;
        co_await rank.pause(is_straggler ? until_all_idle : network.delay());
        co_await caller.run();
        if (const std::string fault = one.verify(rank.rank(), buffers); !fault.empty()) throw Error(fault);
        if (!fingerprints[i]) fingerprints[i] = one.fingerprint(buffers);
        if (fingerprints[i] != one.fingerprint(buffers))
            throw Error(one.describe() + ": the ranks have combined its elements in different orders");
        std::ranges::fill(buffers.memory, Element{});  // a peer that still read it would get a wrong result
    }
}

}  // namespace

void check_barrier(Simulator& simulator, int barriers) {
    std::vector<BarrierRound> rounds;
    for (int i = 0; i < barriers; ++i) {
        const auto drawn = static_cast<int>(simulator.network().draw() % static_cast<std::uint64_t>(simulator.size()));
        rounds.push_back({.straggler = i % 2 == 1 ? drawn : -1});
    }
    simulator.run([&](Simulator::Rank& rank) { return pass_barriers(simulator, rank, rounds); });
}

std::size_t memory_for(std::span<const CollCase> cases) {
    std::size_t room = 0;
    for (const CollCase& one : cases) room = std::max(room, one.room());
    return room * sizeof(Element);
}

Simulator::Cost check_coll(Simulator& simulator, std::span<const CollCase> cases, std::uint64_t straggler_interval) {
    std::vector<std::optional<std::uint64_t>> fingerprints(cases.size());
    const std::uint64_t odds = straggler_interval * static_cast<std::uint64_t>(simulator.size());
    return simulator.run(
        [&](Simulator::Rank& rank) { return make_calls(simulator.network(), rank, cases, fingerprints, odds); });
}

}  // namespace tenon::check
