// The operations that components serve for a team: those of coll.h, and the barrier.
#pragma once

#include <tenon/mca/coll.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace tenon::framework {

using Operation = std::uint32_t;

inline constexpr Operation barrier_operation = TENON_COLL_EXCLUSIVE_SCAN + 1;
inline constexpr Operation operation_count = barrier_operation + 1;

/// The operations' names, as the API and the rules spell them.
inline constexpr std::array<const char*, operation_count> operation_names = {
    "broadcast",  "reduce",   "allreduce", "reduce_scatter", "gather",         "scatter", "allgather",
    "allgatherv", "alltoall", "alltoallv", "inclusive_scan", "exclusive_scan", "barrier"};

/// Whether the operation has one size that all ranks know, so that the choice of component can depend on it.
constexpr bool has_size(Operation operation) {
    return operation != TENON_COLL_ALLGATHERV && operation != TENON_COLL_ALLTOALLV && operation != barrier_operation;
}

/// Whether the operation's input, or its output, has a block for each rank.
constexpr bool has_blocks_in_input(Operation operation) {
    return operation == TENON_COLL_REDUCE_SCATTER || operation == TENON_COLL_SCATTER ||
           operation == TENON_COLL_ALLTOALL || operation == TENON_COLL_ALLTOALLV;
}
constexpr bool has_blocks_in_output(Operation operation) {
    return operation == TENON_COLL_GATHER || (operation >= TENON_COLL_ALLGATHER && operation <= TENON_COLL_ALLTOALLV);
}

constexpr bool has_root(Operation operation) {
    return operation <= TENON_COLL_REDUCE || operation == TENON_COLL_GATHER || operation == TENON_COLL_SCATTER;
}

/// Throws std::invalid_argument for an unknown name, and suggests the nearest one.
Operation operation_named(std::string_view name);

}  // namespace tenon::framework
