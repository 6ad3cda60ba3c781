// `tenon bench`: times Tenon's operations in a real job, or runs collectives in the simulator.
#pragma once

#include "tools/bench/timing.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

enum class Format : std::uint8_t { table, csv, json };

struct BenchOptions {
    check::Cluster cluster;  ///< a real job uses only the number of ranks
    bool has_ranks = false;  ///< whether -n was given. Without it, a launcher's job is joined, if there is one
    bool simulates = false;
    bool times_rcaches = false;
    bool is_symmetric = false;
    SettingOptions settings;
    Format format = Format::table;
    Sampling sampling;
    std::string sizes;
    bool is_exact = false;
    std::vector<std::string> names;
};

/// Under a launcher, this process runs as one rank. Otherwise it starts a job whose ranks run `tenon bench`.
int bench(const BenchOptions& options);

}  // namespace tenon::tools
