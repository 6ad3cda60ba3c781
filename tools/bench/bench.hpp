#pragma once

#include "tools/bench/timing.hpp"
#include "tools/check/cluster.hpp"
#include "tools/job_settings.hpp"

#include <string>
#include <vector>

namespace tenon::tools {

enum class Format : std::uint8_t { table, csv, json };

struct BenchOptions {
    check::Cluster cluster;  ///< a real job takes only its ranks
    bool has_ranks = false;  ///< otherwise it joins a launcher's job, if there is one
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

/// Under a launcher, this process is one rank. Otherwise it starts a job of itself.
int bench(const BenchOptions& options);

}  // namespace tenon::tools
