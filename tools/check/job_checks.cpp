#include "tools/check/job_checks.hpp"

#include "tools/check/coll_run.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

namespace tenon::check {

CollCases cases_for_common_types(int ranks) {
    using detail::Reduction;
    const std::array types = {&CollType::bytes(),
                              &CollType::of<std::int16_t>(Reduction::bit_xor),
                              &CollType::of<std::int32_t>(Reduction::product),
                              &CollType::of<std::uint64_t>(Reduction::min),
                              &CollType::of<float>(Reduction::min),
                              &CollType::of<float>(Reduction::max),
                              &CollType::of<double>(Reduction::sum),
                              &CollType::of<double>(Reduction::min),
                              &CollType::of<double>(Reduction::max)};
    CollCases cases;
    for (const std::size_t count : {1U, 3U, 7U, 4097U, 70'001U}) {
        for (const framework::Operation operation :
             {TENON_COLL_BROADCAST, TENON_COLL_SCATTER, TENON_COLL_GATHER, TENON_COLL_ALLGATHER, TENON_COLL_ALLTOALL})
            cases.emplace_back(operation, ranks, count, cases.size(), CollType::bytes());
        for (const CollType* type : types) cases.emplace_back(TENON_COLL_ALLREDUCE, ranks, count, cases.size(), *type);
    }
    return cases;
}

std::string check_built_in_types(const Team& team) {
    return check_coll(team, cases_for_common_types(team.size()), false);
}

std::string check_barrier(const Team& team, int barriers) {
    const Symmetric<int> entered = team.allocate<int>(1);
    std::string fault;
    for (int round = 1; round <= barriers; ++round) {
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
    CollRun run(team, cases, is_asynchronous);
    for (std::size_t index = 0; index < cases.size(); ++index) is_asynchronous ? run.start(index) : run.run(index);
    for (std::size_t index = 0; is_asynchronous && index < cases.size(); ++index) run.finish(index);
    return run.conclude();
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
