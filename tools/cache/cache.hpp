#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace tenon::tools {

struct CacheOptions {
    std::string directory = {};
    bool as_json = false;
    std::optional<std::chrono::nanoseconds> max_age = {};
    std::optional<std::uint64_t> max_size = {};
};

/// Lists a build cache. With a limit, it removes the entries that are past it, and lists those. Returns the exit
/// status.
int cache(const CacheOptions& options);

}  // namespace tenon::tools
