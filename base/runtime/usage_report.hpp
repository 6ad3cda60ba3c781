#pragma once

#include "base/p2p/endpoint_table.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tenon::base {

struct UsageRow {
    std::string framework;
    std::string component;
    const char* operation;
    std::uint64_t calls;
    std::uint64_t bytes;
    double seconds;
};

/// What a job has used, summed over its ranks.
struct Usage {
    int ranks;
    double seconds;
    std::vector<UsageRow> rows;
    std::map<std::string, int> fallbacks;
    RegistrationCounters cache;
};

std::string as_text(const Usage& usage);
std::string as_json(const Usage& usage);

}  // namespace tenon::base
