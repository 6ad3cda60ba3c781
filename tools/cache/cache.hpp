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

/// `tenon cache`: lists the entries of a build cache. Given an age or size limit, it removes the entries beyond that
/// limit, and lists those. Returns the exit status.
int cache(const CacheOptions& options);

}  // namespace tenon::tools
