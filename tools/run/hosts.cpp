#include "tools/run/hosts.hpp"

#include "base/topology/limits.hpp"
#include "base/topology/machine.hpp"
#include "tools/run/allocation.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace tenon::tools {
namespace {

/// Merges the entries of each host into its first.
std::vector<HostEntry> each_host_once(const std::vector<HostEntry>& entries) {
    std::vector<HostEntry> hosts;
    std::map<std::string, std::size_t> index_of;
    for (const HostEntry& entry : entries) {
        const auto [found, is_new] = index_of.emplace(entry.name, hosts.size());
        HostEntry& host = is_new ? hosts.emplace_back(entry) : hosts[found->second];
        if (is_new) continue;
        host.slots = host.slots == 0 || entry.slots == 0 ? 0 : std::min(host.slots + entry.slots, most_ranks);
        host.max_slots = std::min(host.max_slots + entry.max_slots, most_ranks);
    }
    return hosts;
}

std::vector<HostEntry> entries_under(const HostList& list, const Mapping& mapping) {
    if (mapping.per_node == 0) return mapping.unit == MapBy::node ? each_host_once(list.entries) : list.entries;
    std::vector<HostEntry> hosts = each_host_once(list.entries);
    for (HostEntry& host : hosts) {
        if (mapping.per_node > host.max_slots)
            throw UsageError(fmt::format("{} gives {} max_slots={}, and -N asks for {}", list.source, host.name,
                                         host.max_slots, mapping.per_node));
        host.slots = mapping.per_node;
    }
    return hosts;
}

/// Hands out ranks to entries, in rounds.
class RankDealer {
public:
    RankDealer(std::vector<HostEntry> entries, int ranks) : entries_(std::move(entries)), left_(ranks) {}

    /// In each round an entry takes up to `step` of it, until it has `limit` of it.
    template <class Step, class Limit>
    void deal(Step step, Limit limit) {
        for (int before = 0; std::exchange(before, left_) != left_;) {
            for (std::size_t index = 0; index < entries_.size() && left_ > 0; ++index) {
                const HostEntry& entry = entries_[index];
                const int taken = std::min({step(entry), limit(entry) - given_[index], left_});
                if (taken <= 0) continue;
                given_[index] += taken;
                left_ -= taken;
                in_turn_.push_back({entry.name, taken});
            }
        }
    }

    [[nodiscard]] int left() const { return left_; }
    [[nodiscard]] const std::vector<Host>& in_turn() const { return in_turn_; }

    /// Each host once, in the order of the list.
    [[nodiscard]] std::vector<Host> in_blocks() const {
        std::map<std::string, int> totals;
        for (const Host& turn : in_turn_) totals[turn.name] += turn.ranks;
        std::vector<Host> hosts;
        for (const HostEntry& entry : entries_) {
            if (const auto total = totals.extract(entry.name)) hosts.push_back({entry.name, total.mapped()});
        }
        return hosts;
    }

private:
    std::vector<HostEntry> entries_;
    std::vector<int> given_ = std::vector<int>(entries_.size());
    std::vector<Host> in_turn_;
    int left_;
};

int one_rank(const HostEntry& /*entry*/) { return 1; }
int its_slots(const HostEntry& entry) { return entry.slots; }
int its_max_slots(const HostEntry& entry) { return entry.max_slots; }
int slots_or_any(const HostEntry& entry) { return entry.slots != 0 ? entry.slots : most_ranks; }

/// Spreads the ranks evenly, but gives no host more than its slots while another has some free.
std::vector<Host> place_in_slots(const std::vector<HostEntry>& allocation, int ranks) {
    RankDealer dealer(allocation, ranks);
    for (int turn = 1; dealer.left() > 0; ++turn)
        dealer.deal(one_rank, [turn](const HostEntry& host) { return turn * host.slots; });
    return dealer.in_blocks();
}

std::int64_t slots_of(const HostList& list, const Mapping& mapping) {
    const std::vector<HostEntry> entries = entries_under(list, {.per_node = mapping.per_node});
    const auto bare = std::ranges::find(entries, 0, &HostEntry::slots);
    if (list.is_file && bare != entries.end() && each_host_once(entries).size() == entries.size())
        throw UsageError(fmt::format(
            "{} gives {} no slots, for which Open MPI would start a rank on each core, and MPICH one rank. Give -n or "
            "-N, or write slots=N",
            list.source, bare->name));
    std::int64_t slots = 0;
    for (const HostEntry& entry : entries) slots += std::max(entry.slots, 1);
    return slots;
}

std::int64_t slots_here() {
    const std::int64_t cores = std::ssize(base::Machine(base::allowed_cpus()).parts(base::Machine::Part::core));
    const std::optional<double> quota = base::cpu_quota();
    return quota ? std::clamp<std::int64_t>(std::llround(*quota), 1, cores) : cores;
}

std::int64_t slots_for(const Program& program, const RunOptions& options, const utils::Environment& environment) {
    if (const auto& hosts = program.hosts ? program.hosts : options.hosts) return slots_of(*hosts, options.mapping);
    if (const std::int64_t per_node = options.mapping.per_node; per_node != 0) {
        return per_node * (is_in_slurm_allocation(environment)   ? slurm_nodes(environment)
                           : is_in_other_allocation(environment) ? std::ssize(allocated_hosts(environment))
                                                                 : 1);
    }
    const std::int64_t allocated = allocated_slots(environment);
    return allocated != 0 ? allocated : slots_here();
}

}  // namespace

void fill_all_slots(RunOptions& options, const utils::Environment& environment) {
    for (Program& program : options.programs) {
        if (program.ranks != 0) continue;
        const std::int64_t slots = slots_for(program, options, environment);
        if (slots > most_ranks)
            throw UsageError(
                fmt::format("there are {} slots, and a job has at most {} ranks. Give -n", slots, most_ranks));
        program.ranks = static_cast<int>(slots);
    }
}

void require_nodes_for(int ranks, int nodes, const Mapping& mapping) {
    if (mapping.per_node == 0 || std::int64_t{mapping.per_node} * nodes >= ranks) return;
    throw UsageError(fmt::format("-N {} places {} ranks on {} host{}, and -n asks for {}", mapping.per_node,
                                 mapping.per_node * nodes, nodes, nodes == 1 ? "" : "s", ranks));
}

std::vector<Host> place_on_hosts(const HostList& list, int ranks, const Mapping& mapping) {
    const std::vector<HostEntry> entries = entries_under(list, mapping);
    require_nodes_for(ranks, static_cast<int>(entries.size()), mapping);
    const bool takes_turns = mapping.unit == MapBy::node;
    const bool may_exceed = list.is_file || mapping.oversubscribes;
    RankDealer dealer(entries, ranks);
    if (!takes_turns) dealer.deal(its_slots, its_slots);
    dealer.deal(one_rank, slots_or_any);
    if (may_exceed) dealer.deal(takes_turns ? one_rank : its_slots, its_max_slots);
    if (dealer.left() > 0)
        throw UsageError(fmt::format("{} places {} ranks, and -n asks for {}. {}", list.source, ranks - dealer.left(),
                                     ranks, may_exceed ? "Raise max_slots" : "To go round again, add --oversubscribe"));
    return takes_turns ? dealer.in_turn() : dealer.in_blocks();
}

std::vector<Host> place_job(const RunOptions& options, const utils::Environment& environment) {
    const int ranks = ranks_of(options.programs);
    if (options.hosts) return place_on_hosts(*options.hosts, ranks, options.mapping);
    if (!names_hosts(options)) {
        const HostList allocation{"the allocation", allocated_hosts(environment), true};
        const bool is_mapped = options.mapping.per_node != 0 || options.mapping.unit == MapBy::node;
        return is_mapped ? place_on_hosts(allocation, ranks, options.mapping)
                         : place_in_slots(allocation.entries, ranks);
    }
    std::vector<Host> hosts;
    for (const Program& program : options.programs)
        std::ranges::move(place_on_hosts(program.hosts.value(), program.ranks, options.mapping),
                          std::back_inserter(hosts));
    return hosts;
}

}  // namespace tenon::tools
