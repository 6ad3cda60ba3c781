#pragma once

namespace tenon::base {

class Job;

/// Collective. Adds up the meters of all ranks, and rank 0 writes the summary that `usage_summary` asks for.
void summarise_usage(Job& job);

}  // namespace tenon::base
