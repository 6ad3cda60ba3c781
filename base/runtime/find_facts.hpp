#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/config/job_facts.hpp"

#include <set>
#include <string>

namespace tenon::base {

/// Finds all of a job's facts but its transport. The hosts take a question to the launcher for each rank, so they are
/// found only on demand, and once.
inline void find_facts(params::JobFacts& facts, const Bootstrap& bootstrap, const utils::Environment& environment,
                       bool is_mpi, bool with_hosts) {
    facts.program = own_program_name();
    facts.partition = partition_in(environment);
    facts.ranks = bootstrap.proc_info().size;
    facts.is_mpi = is_mpi;
    if (!with_hosts || facts.nodes) return;
    std::set<std::string> hosts;
    for (int rank = 0; rank < bootstrap.proc_info().size; ++rank) hosts.insert(bootstrap.host_of(rank));
    if (hosts.contains(unknown_host)) return;
    facts.hosts.assign(hosts.begin(), hosts.end());
    facts.nodes = hosts.size();
}

}  // namespace tenon::base
