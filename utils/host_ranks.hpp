#pragma once

#include <tenon/mca/table.h>

#include <cstdint>
#include <span>

namespace tenon::utils {

/// The ranks that have this rank's network interfaces: those of its node, and those in the host's other containers. The
/// host gives this to `find_extension`. It is private to Tenon's own components.
struct HostRanks {
    static constexpr const char* name = "tenon.host_ranks";
    static constexpr std::uint16_t major = 1;

    tenon_table_header header;
    std::span<const int> ranks;  ///< in ascending order
};

}  // namespace tenon::utils
