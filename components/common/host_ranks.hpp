// A host is usually one node. But containers may divide it into several, which have its addresses in common and reach
// each other over loopback.
#pragma once

#include "utils/host_ranks.hpp"

#include <tenon/mca/adapter.hpp>

#include <algorithm>

namespace tenon::common {

/// Returns null where nodes and hosts are not told apart, as in a simulated job.
inline const utils::HostRanks* find_host_ranks(mca::Host host) {
    const tenon_host* const table = host.table();
    const tenon_table_header* found = nullptr;
    if (table->find_extension == nullptr ||
        table->find_extension(table, utils::HostRanks::name, utils::HostRanks::major, &found) != TENON_OK)
        return nullptr;
    return reinterpret_cast<const utils::HostRanks*>(found);
}

/// Whether some rank of the job is out of reach of loopback.
inline bool spans_hosts(mca::Host host) {
    const utils::HostRanks* const here = find_host_ranks(host);
    return here == nullptr ? host.job().nodes > 1 : std::ssize(here->ranks) < host.job().ranks;
}

inline bool is_on_this_host(mca::Host host, int rank) {
    const utils::HostRanks* const here = find_host_ranks(host);
    return here == nullptr ? host.local_rank_of(rank) >= 0 : std::ranges::binary_search(here->ranks, rank);
}

}  // namespace tenon::common
