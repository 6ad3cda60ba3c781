// Divides a host into nodes when its ranks cannot all open one file, as in separate containers. Nothing is concluded
// from namespaces or user ids: the ranks try which files they can open.
//
//     all    create a memfd and a named file, put(an offer of both)
//     all    agree
//     all    open the files of the lowest rank that lets this one open either, put(that choice)
//     all    agree
//     all    unlink the named file; the ranks that have chosen the same file are a node
//
// Each rank reads the offers and choices of its own host only.
#pragma once

#include "base/node/host_barrier.hpp"
#include "base/node/node_file.hpp"
#include "base/topology/cpu_set.hpp"

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace tenon::base {

struct DividedHost {
    NodeFile file;
    std::vector<CpuSet> cpus;   ///< of each of the `host_ranks`
    std::size_t quota_sharers;  ///< how many of those share this rank's CPU quota, counting itself
    HostBarrier barrier;
};

/// Collective over the job. It regroups the bootstrap's ranks.
DividedHost divide_host(Bootstrap& bootstrap, BootstrapAgreement& agreement, bool may_use_memfd,
                        const std::filesystem::path& folder);

/// Which files a rank has opened.
struct FileChoice {
    int owner;  ///< the rank that has made them
    bool has_memfd;
    bool has_named_file;
};

/// Whether the rank that has chosen `own` uses the memfd. All that have chosen one owner do so if they can. If one of
/// them cannot, only those that lack the named file do. `all` has the choices of the host's ranks.
bool uses_memfd(const FileChoice& own, std::span<const FileChoice> all);

}  // namespace tenon::base
