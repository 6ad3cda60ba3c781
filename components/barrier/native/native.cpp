// Stands for MPI_Barrier under `tenon mpi`. It only takes part in the selection: the binding makes the call.
#include "components/common/host_mpi.hpp"

#include <tenon/mca/barrier.hpp>

#include <cstdint>

namespace tenon::native {
namespace {

class Barrier {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        if (shape.guest == 0) throw mca::Declined(common::needs_mpi);
        return {.priority = common::native_priority(common::is_measured_against_mpi(shape)), .delegates = 1};
    }

    Barrier(mca::Host /*host*/, mca::Team /*team*/) {}

    static bool start(std::uint64_t /*number*/) { return test(); }
    static bool test() { throw mca::Misuse("only the MPI can make this call"); }
};

}  // namespace
}  // namespace tenon::native

TENON_EXPORT_COMPONENT(tenon::mca::barrier<tenon::native::Barrier>({
    .name = "native",
    .version = PACKAGE_VERSION,
    .description = "Under `tenon mpi`, the MPI's own barrier",
}))
