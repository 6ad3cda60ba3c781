#pragma once

#include "tools/run/run.hpp"

namespace tenon::tools {

struct Host {
    std::string name;
    int ranks;
};

/// Reads --hosts. Those without a number share the ranks that are left, the first ones taking more. Throws UsageError.
std::vector<Host> place_on_hosts(const RunOptions& options);

}  // namespace tenon::tools
