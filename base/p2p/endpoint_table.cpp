#include "base/p2p/endpoint_table.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace tenon::base {

Endpoint& EndpointTable::connect(int rank) {
    const std::scoped_lock lock(mutex_);
    if (Endpoint* peer = connected(rank)) return *peer;
    std::string reasons;
    for (const auto& transport : transports_) {
        if (const std::optional<void*> endpoint = transport->connect(rank)) {
            Endpoint& peer = *owned_.emplace_back(std::make_unique<Endpoint>(rank, *transport, *endpoint));
            by_rank_[static_cast<std::size_t>(rank)].store(&peer, std::memory_order_release);
            return peer;
        }
        reasons += fmt::format("\n  {}: {}", transport->component().name(), framework::take_reason());
    }
    throw Error(fmt::format("no transport reaches rank {}:{}", rank, reasons));
}

RegistrationCounters EndpointTable::registration_counters() const {
    RegistrationCounters total;
    for (const auto& transport : transports_) {
        const tenon_rcache_counters counts = transport->rcache().counters();
        total.hits += counts.hits;
        total.misses += counts.misses;
        total.evictions += counts.evictions;
        total.invalidations += counts.invalidations;
    }
    return total;
}

std::size_t EndpointTable::largest_message() const {
    std::size_t least = std::numeric_limits<std::size_t>::max();
    for (const auto& transport : transports_) least = std::min(least, transport->traits().largest_message);
    return least;
}

std::string EndpointTable::describe_transports() const {
    std::string text;
    for (const auto& transport : transports_) {
        for (const framework::Component* one : transport->components())
            text += (text.empty() ? "" : " or ") + one->identity();
    }
    return text;
}

}  // namespace tenon::base
