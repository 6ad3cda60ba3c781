#include "base/runtime/recorded_calls.hpp"

#include "base/topology/limits.hpp"
#include "utils/string_list.hpp"

#include <cmath>
#include <map>
#include <set>
#include <string>

namespace tenon::base {
namespace {

using framework::RecorderPool;
using FiguresByKey = std::map<RecorderPool::Key, framework::CallFigures>;

std::string pack_key(const RecorderPool::Key& key) {
    const auto& [taker, name, operation, size] = key;
    return utils::pack(
        {std::to_string(static_cast<int>(taker)), name, std::to_string(operation), std::to_string(size)});
}

RecorderPool::Key unpack_key(const std::string& packed) {
    const utils::StringList parts = utils::unpack(packed);
    return {static_cast<RecorderPool::Taker>(std::stoi(parts.at(0))), parts.at(1), std::stoi(parts.at(2)),
            std::stoi(parts.at(3))};
}

// Collective. Returns the keys of all ranks. In each round, the lowest rank that has new keys announces them. Ranks
// mostly make the same kinds of call, so there are few rounds.
std::set<RecorderPool::Key> unite_keys(TeamState& world, const FiguresByKey& own) {
    for (std::set<RecorderPool::Key> all;;) {
        utils::StringList lacking;
        for (const auto& [key, figures] : own) {
            if (!all.contains(key)) lacking.push_back(pack_key(key));
        }
        const auto announced = world.first_error(lacking.empty() ? "" : utils::pack(lacking));
        if (!announced) return all;
        for (const std::string& packed : utils::unpack(announced->reason)) all.insert(unpack_key(packed));
    }
}

std::uint64_t cores_of_node(const NodeControlBlock& control_block) {
    CpuSet cpus;
    for (const CpuSet& more : control_block.cpus_of_ranks()) cpus |= more;
    const double quota = std::ceil(cpu_quota().value_or(HUGE_VAL));
    return static_cast<std::uint64_t>(std::max(1.0, std::min(static_cast<double>(cpus.count()), quota)));
}

}  // namespace

RecordedCalls sum_recorded_calls(TeamState& world, const RecorderPool& recorders,
                                 const NodeControlBlock& control_block) {
    constexpr Call call{.name = "the run record"};
    FiguresByKey own = recorders.figures();
    const std::set<RecorderPool::Key> keys = unite_keys(world, own);

    // Times travel in microseconds, so that the sum over a large job fits a word.
    const bool is_first_on_node = world.job_map().rank == world.job_map().local_ranks.front();
    std::vector<std::uint64_t> words = {is_first_on_node ? cores_of_node(control_block) : 0};
    for (const RecorderPool::Key& key : keys) {
        const framework::CallFigures& figures = own[key];
        words.insert(words.end(), {figures.calls, figures.bytes, (figures.nanoseconds + 500) / 1000});
    }
    world.allreduce_sum_in_place(words, call);

    RecordedCalls sums{words.front(), {}};
    for (auto word = words.begin() + 1; const RecorderPool::Key& key : keys) {
        sums.rows.push_back({key, word[0], word[1], static_cast<double>(word[2]) / 1e6});
        word += 3;
    }
    return sums;
}

}  // namespace tenon::base
