#include "base/bootstrap/node_map.hpp"

#include "utils/bytes.hpp"
#include "utils/hash.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <string>

namespace tenon::base {
namespace {

using NodeMap = std::vector<std::int32_t>;
using utils::StringList;

/// Nodes of equal layout: rank j of node i is `first + i * node_step + j * rank_step`.
struct NodeRun {
    static NodeRun unpacked(const std::string& packed) {
        utils::Bytes bytes = std::as_bytes(std::span(packed));
        return utils::take<NodeRun>(bytes);
    }
    [[nodiscard]] std::string packed() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }

    /// Appends the nodes of `next`, if they continue this run.
    bool extend(const NodeRun& next) {
        const int step = next.first - (first + (nodes - 1) * node_step);
        if (next.ranks != ranks || next.rank_step != rank_step || (nodes > 1 && node_step != step) ||
            (next.nodes > 1 && next.node_step != step))
            return false;
        nodes += next.nodes;
        node_step = step;
        return true;
    }

    int first;
    int ranks;  // on each node
    int rank_step;
    int nodes = 1;
    int node_step = 0;
};

// A contribution is a list of packed runs, or just this word.
constexpr const char* irregular = "irregular";
constexpr std::size_t most_runs = 8;

StringList describe_node(const std::vector<int>& ranks) {
    const int step = ranks.size() == 1 ? 0 : ranks[1] - ranks[0];
    const bool is_regular =
        std::ranges::adjacent_find(ranks, [step](int rank, int next) { return next - rank != step; }) == ranks.end();
    return {is_regular ? NodeRun{ranks.front(), static_cast<int>(ranks.size()), step}.packed() : irregular};
}

void merge_runs(StringList& lower, const StringList& higher, int /*first_of_higher*/) {
    for (const std::string& next : higher) {
        if (!lower.empty() && lower.back() != irregular && next != irregular) {
            if (NodeRun run = NodeRun::unpacked(lower.back()); run.extend(NodeRun::unpacked(next))) {
                lower.back() = run.packed();
                continue;
            }
        }
        lower.push_back(next);
    }
    if (lower.size() > most_runs || std::ranges::count(lower, irregular) != 0) lower = {irregular};
}

bool leads_node(const Bootstrap::ProcInfo& self) { return self.rank == self.local_ranks.front(); }

std::optional<NodeMap> map_from_runs(BootstrapAgreement& agreement, const Bootstrap::ProcInfo& self) {
    NodeMap map(static_cast<std::size_t>(self.size));
    for (const std::string& packed :
         agreement.agree(leads_node(self) ? describe_node(self.local_ranks) : StringList(), merge_runs)) {
        if (packed == irregular) return std::nullopt;
        const NodeRun run = NodeRun::unpacked(packed);
        for (int node = 0, lowest = run.first; node < run.nodes; ++node, lowest += run.node_step) {
            for (int index = 0, rank = lowest; index < run.ranks; ++index, rank += run.rank_step)
                map.at(static_cast<std::size_t>(rank)) = lowest;
        }
    }
    return map;
}

// Each rank's map is right about its own node, whatever the names are. So if all maps are equal, they are right.
std::optional<NodeMap> map_from_host_names(BootstrapAgreement& agreement, const Bootstrap::ProcInfo& self) {
    NodeMap map;
    std::map<std::string, int> lowest_on;
    std::uint64_t hash = 0;
    for (int rank = 0; rank < self.size; ++rank) {
        map.push_back(std::ranges::binary_search(self.local_ranks, rank)
                          ? self.local_ranks.front()
                          : lowest_on.try_emplace(agreement.bootstrap().host_of(rank), rank).first->second);
        hash = utils::mix(hash, static_cast<std::uint64_t>(map.back()));
    }
    const auto keep_if_equal = [](StringList& lower, const StringList& higher, int /*first_of_higher*/) {
        if (lower != higher) lower.clear();
    };
    return agreement.agree({std::to_string(hash)}, keep_if_equal).empty() ? std::nullopt : std::optional(map);
}

NodeMap map_from_gather(BootstrapAgreement& agreement, const Bootstrap::ProcInfo& self) {
    const auto append = [](StringList& lower, const StringList& higher, int /*first_of_higher*/) {
        lower.insert(lower.end(), higher.begin(), higher.end());
    };
    NodeMap map;
    for (const std::string& lowest : agreement.agree({std::to_string(self.local_ranks.front())}, append))
        map.push_back(std::stoi(lowest));
    return map;
}

}  // namespace

NodeMap agree_on_node_map(BootstrapAgreement& agreement) {
    const Bootstrap::ProcInfo& self = agreement.bootstrap().proc_info();
    std::optional<NodeMap> map = map_from_runs(agreement, self);
    if (!map) map = map_from_host_names(agreement, self);
    return map ? std::move(*map) : map_from_gather(agreement, self);
}

}  // namespace tenon::base
