// How many ranks a job has, and which of them each host gets.
#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

/// Consecutive ranks on one host.
struct Host {
    std::string name;
    int ranks;

    bool operator==(const Host&) const = default;
};

/// Gives each program that has no -n one rank for each slot. Throws UsageError.
void fill_all_slots(RunOptions& options, const utils::Environment& environment);

/// Returns the hosts in rank order. Entries with slots are filled first, in order, and those without share the rest.
/// Throws UsageError if the ranks do not fit.
std::vector<Host> place_on_hosts(const HostList& list, int ranks, const Mapping& mapping);

/// The same for a job that names hosts, or is in an allocation of PBS, LSF or Grid Engine.
std::vector<Host> place_job(const RunOptions& options, const utils::Environment& environment);

/// Throws UsageError if -N does not let that many nodes hold the ranks.
void require_nodes_for(int ranks, int nodes, const Mapping& mapping);

inline bool names_hosts(const RunOptions& options) { return options.hosts || options.programs.front().hosts; }

}  // namespace tenon::tools
