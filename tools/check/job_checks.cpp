#include "tools/check/job_checks.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

namespace tenon::check {
namespace {

void call(const Team& team, const CollCase& one, const CollCase::Buffers& buffers) {
    const auto& [memory, input, output, input_counts, output_counts] = buffers;
    switch (one.operation()) {
        case TENON_COLL_BROADCAST: return team.broadcast(output, one.root());
        case TENON_COLL_REDUCE: return team.reduce(input, output, one.combination(), one.root());
        case TENON_COLL_ALLREDUCE: return team.allreduce(input, output, one.combination());
        case TENON_COLL_REDUCE_SCATTER: return team.reduce_scatter(input, output, one.combination());
        case TENON_COLL_GATHER: return team.gather(input, output, one.root());
        case TENON_COLL_SCATTER: return team.scatter(input, output, one.root());
        case TENON_COLL_ALLGATHER: return team.allgather(input, output);
        case TENON_COLL_ALLGATHERV: return team.allgatherv(input, output, output_counts);
        case TENON_COLL_ALLTOALL: return team.alltoall(input, output);
        case TENON_COLL_ALLTOALLV: return team.alltoallv(input, input_counts, output, output_counts);
        case TENON_COLL_INCLUSIVE_SCAN: return team.inclusive_scan(input, output, one.combination());
        default: return team.exclusive_scan(input, output, one.combination());
    }
}

Future<void> start(const Team& team, const CollCase& one, const CollCase::Buffers& buffers) {
    const auto& [memory, input, output, input_counts, output_counts] = buffers;
    switch (one.operation()) {
        case TENON_COLL_BROADCAST: return team.broadcast_async(output, one.root());
        case TENON_COLL_REDUCE: return team.reduce_async(input, output, one.combination(), one.root());
        case TENON_COLL_ALLREDUCE: return team.allreduce_async(input, output, one.combination());
        case TENON_COLL_REDUCE_SCATTER: return team.reduce_scatter_async(input, output, one.combination());
        case TENON_COLL_GATHER: return team.gather_async(input, output, one.root());
        case TENON_COLL_SCATTER: return team.scatter_async(input, output, one.root());
        case TENON_COLL_ALLGATHER: return team.allgather_async(input, output);
        case TENON_COLL_ALLGATHERV: return team.allgatherv_async(input, output, output_counts);
        case TENON_COLL_ALLTOALL: return team.alltoall_async(input, output);
        case TENON_COLL_ALLTOALLV: return team.alltoallv_async(input, input_counts, output, output_counts);
        case TENON_COLL_INCLUSIVE_SCAN: return team.inclusive_scan_async(input, output, one.combination());
        default: return team.exclusive_scan_async(input, output, one.combination());
    }
}

template <class T>
T sample(std::size_t rank, std::size_t index) {
    return static_cast<T>((rank * 7 + index * 13) % 5 + 1);
}

template <class T, class Operation>
bool reduces_rightly(const Team& team, std::size_t count, Operation operation) {
    std::vector<T> memory(count + 1);
    const std::span data = std::span(memory).subspan(1);
    for (std::size_t index = 0; T & element : data) element = sample<T>(static_cast<std::size_t>(team.rank()), index++);
    team.allreduce(data, operation);
    for (std::size_t index = 0; index < count; ++index) {
        T expected = sample<T>(0, index);
        for (std::size_t rank = 1; std::cmp_less(rank, team.size()); ++rank)
            expected = operation(expected, sample<T>(rank, index));
        if (data[index] != expected) return false;
    }
    return true;
}

/// Checks that min or max propagates NaN and orders signed zeros. In each element, one rank contributes a NaN or
/// `extreme_zero`, and all others the zero of the opposite sign.
template <class T, class Operation>
bool keeps_nans_and_signs(const Team& team, std::size_t count, Operation operation, T extreme_zero) {
    const auto ranks = static_cast<std::size_t>(team.size());
    std::vector<T> data(count);
    for (std::size_t index = 0; index < count; ++index) {
        const bool is_its_turn = std::cmp_equal((index / 2 + count) % ranks, team.rank());
        data[index] = !is_its_turn     ? -extreme_zero
                      : index % 2 == 0 ? std::numeric_limits<T>::quiet_NaN()
                                       : extreme_zero;
    }
    team.allreduce(data, operation);
    for (std::size_t index = 0; index < count; ++index) {
        const bool is_the_zero = data[index] == 0 && std::signbit(data[index]) == std::signbit(extreme_zero);
        if (index % 2 == 0 ? !std::isnan(data[index]) : !is_the_zero) return false;
    }
    return true;
}

/// Runs the collectives that only move data, with blocks of `count` bytes. Returns the name of the first that gives a
/// wrong result, or null.
const char* wrong_move_of(const Team& team, std::size_t count) {
    const auto rank = static_cast<std::size_t>(team.rank());
    const std::size_t all = count * static_cast<std::size_t>(team.size());
    std::vector<std::uint8_t> memory(2 * all + 2);
    const std::span input = std::span(memory).subspan(1, all);
    const std::span output = std::span(memory).last(all);
    for (std::size_t index = 0; index < all; ++index) input[index] = sample<std::uint8_t>(rank, index);

    // `expect` checks the first `bytes` of the output: block j must equal block `block` of rank j's input.
    const char* wrong = nullptr;
    const auto expect = [&](const char* operation, std::size_t bytes, std::size_t block) {
        for (std::size_t index = 0; index < bytes && wrong == nullptr; ++index) {
            if (output[index] != sample<std::uint8_t>(index / count, block * count + index % count)) wrong = operation;
        }
        std::ranges::fill(output, 0);
    };
    team.broadcast((rank == 0 ? input : output).first(count), 0);
    expect("broadcast", rank == 0 ? 0 : count, 0);
    team.scatter(input, output.first(count), 0);
    expect("scatter", count, rank);
    team.gather(input.first(count), output, 0);
    expect("gather", rank == 0 ? all : 0, 0);
    team.allgather(input.first(count), output);
    expect("allgather", all, 0);
    team.alltoall(input, output);
    expect("alltoall", all, rank);
    return wrong;
}

}  // namespace

std::string check_built_in_types(const Team& team) {
    std::string fault;
    for (const std::size_t count : {1U, 3U, 7U, 4097U, 70'001U}) {
        const auto expect = [&](bool is_right, const std::string& what) {
            if (!is_right && fault.empty()) fault = what + " of " + std::to_string(count) + " elements was wrong";
        };
        const char* const wrong = wrong_move_of(team, count);
        expect(wrong == nullptr, std::string("in bytes, the ") + (wrong == nullptr ? "" : wrong));
        expect(reduces_rightly<std::uint8_t>(team, count, sum), "in bytes, the sum");
        expect(reduces_rightly<std::int16_t>(team, count, bit_xor), "in 16 bits, the exclusive or");
        expect(reduces_rightly<std::int32_t>(team, count, product), "in 32 bits, the product");
        expect(reduces_rightly<std::uint64_t>(team, count, min), "in 64 bits, the minimum");
        expect(reduces_rightly<float>(team, count, max), "in floats, the maximum");
        expect(reduces_rightly<double>(team, count, sum), "in doubles, the sum");
        expect(keeps_nans_and_signs(team, count, min, -0.0F), "in floats with NaNs and signed zeros, the minimum");
        expect(keeps_nans_and_signs(team, count, max, 0.0F), "in floats with NaNs and signed zeros, the maximum");
        expect(keeps_nans_and_signs(team, count, min, -0.0), "in doubles with NaNs and signed zeros, the minimum");
        expect(keeps_nans_and_signs(team, count, max, 0.0), "in doubles with NaNs and signed zeros, the maximum");
    }
    return fault;
}

std::string check_barrier(const Team& team) {
    const Symmetric<int> entered = team.allocate<int>(1);
    std::string fault;
    for (int round = 1; round <= 60; ++round) {
        if (round % 10 == 0 && team.rank() == round / 10 % team.size())
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        entered.put(team.rank(), 0, round);
        if ((round + team.rank()) % 3 == 0) {
            team.barrier_async().get();
        } else {
            team.barrier();
        }
        for (int peer = 0; peer < team.size() && fault.empty(); ++peer) {
            if (entered.get(peer, 0) >= round) continue;
            fault = "rank " + std::to_string(team.rank()) + " left a barrier before rank " + std::to_string(peer) +
                    " had entered it";
        }
    }
    return fault;
}

std::string check_coll(const Team& team, std::span<const CollCase> cases, bool is_asynchronous) {
    std::size_t room = 0;
    for (const CollCase& one : cases) room += one.room();
    const Symmetric<Element> symmetric = team.allocate<Element>(room);
    std::vector<Element> ordinary(room);

    std::vector<CollCase::Buffers> buffers;
    std::vector<Future<void>> futures;
    for (std::size_t used = 0; const CollCase& one : cases) {
        const std::span<Element> memory = one.is_symmetric(team.rank()) ? symmetric.local() : std::span(ordinary);
        buffers.push_back(one.prepare(team.rank(), memory.subspan(std::exchange(used, used + one.room()))));
    }
    for (std::size_t i = 0; is_asynchronous && i < cases.size(); ++i)
        futures.push_back(start(team, cases[i], buffers[i]));

    std::string fault;
    std::uint64_t fingerprint = 0;
    for (std::size_t i = 0; i < cases.size(); ++i) {
        is_asynchronous ? futures[i].get() : call(team, cases[i], buffers[i]);
        if (fault.empty()) fault = cases[i].verify(team.rank(), buffers[i]);
        fingerprint += cases[i].fingerprint(buffers[i]);
        std::ranges::fill(buffers[i].memory, Element{});  // a peer that still read it would get a wrong result
    }
    const bool is_identical = team.allreduce(fingerprint, min) == team.allreduce(fingerprint, max);
    return fault.empty() && !is_identical ? "the ranks have combined an allreduce's elements in different orders"
                                          : fault;
}

std::string check_named_collectives(const Team& team) {
    const long size = team.size();
    std::mt19937 shared(7);
    std::mt19937 own(static_cast<unsigned>(team.rank()));
    std::string fault;
    for (int round = 0; round < 6; ++round) {
        std::vector<std::vector<long>> tensors(20);
        for (auto& tensor : tensors) {
            tensor.resize(shared() % (std::size_t{1} << shared() % 17));
            std::iota(tensor.begin(), tensor.end(), 1000L * team.rank());
        }
        std::vector<int> order(tensors.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::shuffle(order, own);
        std::vector<Future<void>> futures;
        for (const int index : order) {
            std::vector<long>& tensor = tensors[static_cast<std::size_t>(index)];
            const Named named{"t" + std::to_string(index), static_cast<int>(own() % 5) - 2};
            const auto larger = [](long a, long b) { return std::max(a, b); };
            if (index % 4 < 2) futures.push_back(team.allreduce_async(tensor, sum, named));
            if (index % 4 == 2) futures.push_back(team.allreduce_async(tensor, larger, named));
            if (index % 4 == 3) futures.push_back(team.broadcast_async(tensor, index % team.size(), named));
        }
        if (team.allreduce(1, sum) != size) fault = "an ordinary allreduce beside the named ones was wrong";
        for (Future<void>& future : futures) future.get();
        for (long index = 0; const std::vector<long>& tensor : tensors) {
            const long winner = index % 4 == 2 ? size - 1 : index % size;
            for (long i = 0; const long value : tensor) {
                if (value != (index % 4 < 2 ? 500 * size * (size - 1) + i * size : 1000 * winner + i))
                    fault = "tensor " + std::to_string(index) + " of round " + std::to_string(round) + " was wrong";
                ++i;
            }
            ++index;
        }
    }
    return fault;
}

}  // namespace tenon::check
