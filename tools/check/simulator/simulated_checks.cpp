#include "tools/check/simulator/simulated_checks.hpp"

#include "tools/check/simulator/simulated_call.hpp"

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
        if (round.straggler != back_to_back)
            co_await rank.pause(rank.rank() == round.straggler ? until_all_idle : simulator.network().delay());
        ++round.entered;
        co_await rank.barrier();
        if (round.entered == simulator.size()) continue;
        throw Error(fmt::format("rank {} left barrier {} when only {} of {} ranks had entered it{}", rank.rank(),
                                &round - rounds.data() + 1, round.entered, simulator.size(),
                                round.straggler < 0 ? "" : fmt::format(". Rank {} came late", round.straggler)));
    }
}

}  // namespace

void check_barrier(Simulator& simulator, std::span<const int> stragglers) {
    std::vector<BarrierRound> rounds;
    for (const int straggler : stragglers) rounds.push_back({.straggler = straggler});
    simulator.run([&](Simulator::Rank& rank) { return pass_barriers(simulator, rank, rounds); });
}

void check_barrier(Simulator& simulator, int barriers) {
    std::vector<int> stragglers;
    for (int i = 0; i < barriers; ++i) {
        const auto drawn = static_cast<int>(simulator.network().draw() % static_cast<std::uint64_t>(simulator.size()));
        stragglers.push_back(i % 2 == 1 ? drawn : no_straggler);
    }
    check_barrier(simulator, stragglers);
}

/// What the ranks share about one case.
struct CollSimulation::Progress {
    CollCase::Prefixes prefixes;
    std::optional<std::uint64_t> fingerprint;
    int finished = 0;
};

CollSimulation::CollSimulation(Simulator& simulator, std::size_t memory_size)
    : simulator_(simulator),
      ordinary_((memory_size + 1) * static_cast<std::size_t>(simulator.size()), MAP_PRIVATE | MAP_ANONYMOUS) {
    if (!ordinary_) throw OutOfMemory("there is no memory for the buffers of the simulated ranks");
    for (int rank = 0; rank < simulator.size(); ++rank) {
        memories_.push_back({.symmetric = simulator.rank_at(rank).reserve(memory_size),
                             .ordinary = ordinary_.data() + memory_size * static_cast<std::size_t>(rank)});
    }
}

Simulator::Cost CollSimulation::run(std::span<const CollCase> cases, const Options& options) {
    std::vector<Progress> progress(cases.size());
    // The ranks' coroutines outlive a run that fails, but nothing resumes them.
    try {
        return simulator_.run([&](Simulator::Rank& rank) { return make_calls(rank, cases, progress, options); });
    } catch (const WrongResult&) {
        throw;
    } catch (const Error& error) {
        const auto oldest =
            std::ranges::find_if(progress, [&](const Progress& one) { return one.finished < simulator_.size(); });
        const std::string in_call =
            oldest == progress.end() && cases.size() != 1
                ? ""
                : cases[static_cast<std::size_t>(oldest - progress.begin()) % cases.size()].describe() + ": ";
        if (dynamic_cast<const UsageError*>(&error) != nullptr) throw UsageError(in_call + error.what());
        throw Error(in_call + error.what());
    }
}

utils::PolledCoroutine CollSimulation::make_calls(Simulator::Rank& rank, std::span<const CollCase> cases,
                                                  std::span<Progress> progress, Options options) {
    Network& network = simulator_.network();
    const std::uint64_t odds = options.straggler_interval * static_cast<std::uint64_t>(simulator_.size());
    const bool is_odd = rank.rank() == options.odd_rank;
    for (std::size_t i = 0; i < cases.size(); ++i) {
        const CollCase& one = cases[i];
        const CollCase::Buffers buffers = one.prepare(rank.rank(), memories_[static_cast<std::size_t>(rank.rank())]);
        SimulatedCall call(rank, one, buffers, network.model().per_byte_combined);
        if (options.protects_input) call.protect_input();
        const bool is_straggler = (odds != 0 && network.draw() % odds == 0) ||
                                  (i % options.late_interval == 0 && rank.rank() == options.late_rank);
        co_await rank.pause(is_straggler ? until_all_idle : network.delay());
        co_await call.run(is_odd ? 1 : 0);
        for (int peer = 0; options.odd_rank >= 0 && peer < simulator_.size(); ++peer) {
            if (is_odd == (peer == options.odd_rank) || !one.flows(peer, rank.rank())) continue;
            throw WrongResult(fmt::format(
                "{}: rank {} has ended the call, though it needs the data of rank {}, which has another signature",
                one.describe(), rank.rank(), peer));
        }
        Progress& shared = progress[i];
        if (const std::string fault = one.verify(rank.rank(), buffers, shared.prefixes); !fault.empty())
            throw WrongResult(fault);
        const std::optional<std::uint64_t> fingerprint = one.fingerprint(buffers);
        if (std::exchange(shared.fingerprint, fingerprint) != fingerprint && shared.finished != 0)
            throw WrongResult(one.describe_unequal_bits());
        if (++shared.finished == simulator_.size()) shared.prefixes = CollCase::Prefixes();
        CollCase::spoil(buffers);
    }
}

Simulator::Cost check_coll(Simulator& simulator, std::span<const CollCase> cases, std::uint64_t straggler_interval) {
    return CollSimulation(simulator, memory_for(cases)).run(cases, {.straggler_interval = straggler_interval});
}

}  // namespace tenon::check
