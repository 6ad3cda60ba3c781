#pragma once

#include "utils/mpi_link.hpp"

#include <tenon/mca/team.h>
#include <tenon/mca/adapter.hpp>

namespace tenon::common {

/// Why a component that needs an MPI declines.
inline constexpr const char* needs_mpi = "it runs only under `tenon mpi`";

/// The link to the MPI that this job runs beneath, or null if there is none.
inline utils::MpiLink* find_mpi_link(mca::Host host) {
    using Extension = utils::MpiLink::Extension;
    const tenon_table_header* found = nullptr;
    if (host.table()->find_extension(host.table(), Extension::name, Extension::major, &found) != TENON_OK)
        return nullptr;
    return reinterpret_cast<const Extension*>(found)->link;
}

/// Whether Tenon's collectives have been measured against the MPI's on teams like this; see docs/mpi.md.
inline bool is_measured_against_mpi(const tenon_team_shape& shape) { return shape.mapped != 0 && shape.ranks <= 64; }

/// The priority of `native`. Where Tenon wins, it yields only to the components that were measured.
constexpr int native_priority(bool tenon_wins) { return tenon_wins ? 45 : 100; }

}  // namespace tenon::common
