#pragma once

#include "tools/check/simulator/cluster.hpp"
#include "tools/review/review.hpp"

namespace tenon::tools {

/// Plans jobs of a cluster's usual shapes, and one like each of those for each section, with and without the file.
/// An MPI job that Tenon can no longer serve runs on its MPI alone, so that is only a warning.
Review find_stopped_jobs(const TrialSite& site);

/// Whether a job of that shape can use the transport at all.
bool suits(const std::string& transport, const check::Cluster& cluster);

}  // namespace tenon::tools
