// Stands for the MPI's own collectives under `tenon mpi`. It only takes part in the selection: the binding makes the
// call.
#include "components/common/host_mpi.hpp"

#include <tenon/mca/coll.hpp>

#include <cstddef>
#include <cstdint>

namespace tenon::native {
namespace {

/// Where contrib/peers/mpi_sweep.c shows `direct` ahead of the MPIs, on one node. docs/mpi.md has this table too.
bool tenon_wins(std::uint32_t operation, int ranks, std::size_t size) {
    constexpr std::size_t kib = 1024;
    switch (operation) {
        case TENON_COLL_BROADCAST:
        case TENON_COLL_ALLREDUCE:
        case TENON_COLL_ALLGATHER:
        case TENON_COLL_ALLGATHERV: return true;
        case TENON_COLL_REDUCE: return ranks == 2 || size <= 8 * kib || size > 128 * kib;
        case TENON_COLL_GATHER: return ranks <= 16 || size <= 64 * kib;
        // A larger scatter would hold its root, which an MPI may not.
        case TENON_COLL_SCATTER: return ranks == 2 || size * static_cast<std::size_t>(ranks) <= 32 * kib;
        case TENON_COLL_ALLTOALL: return ranks == 2 || size <= 16 * kib;
        case TENON_COLL_REDUCE_SCATTER: return ranks <= 16 || size <= 16 * kib;
        case TENON_COLL_INCLUSIVE_SCAN:
        case TENON_COLL_EXCLUSIVE_SCAN: return ranks <= 4;
        // An alltoallv wins at some sizes, but no rank knows the others' sizes. And an MPI lets a rank leave a sparse
        // one early.
        default: return false;
    }
}

class Coll {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        if (shape.guest == 0) throw mca::Declined(common::needs_mpi);
        return {.priority = common::native_priority(common::is_measured_against_mpi(shape)), .delegates = 1};
    }

    static int priority_for(mca::Host /*host*/, const tenon_team_shape& shape, std::uint32_t operation,
                            std::size_t size) noexcept {
        return common::native_priority(common::is_measured_against_mpi(shape) &&
                                       tenon_wins(operation, shape.ranks, size));
    }

    Coll(mca::Host /*host*/, mca::Team /*team*/) {}

    static bool start(mca::Call /*call*/) { return test(); }
    static bool test() { throw mca::Misuse("only the MPI can make this call"); }
};

}  // namespace
}  // namespace tenon::native

TENON_EXPORT_COMPONENT(tenon::mca::coll<tenon::native::Coll>({
    .name = "native",
    .version = PACKAGE_VERSION,
    .description = "Under `tenon mpi`, the MPI's own collectives",
}))
