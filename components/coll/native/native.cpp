// Stands for the MPI's own collectives under `tenon mpi`. It only takes part in the selection: the binding makes the
// call.
#include "components/common/host_mpi.hpp"

#include <tenon/mca/coll.hpp>

#include <cstddef>
#include <cstdint>

namespace tenon::native {
namespace {

class Coll {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        if (shape.guest == 0) throw mca::Declined(common::needs_mpi);
        return {.priority = common::is_measured_against_mpi(shape) ? common::last_resort : common::above_all,
                .delegates = 1};
    }

    static int priority_for(mca::Host /*host*/, const tenon_team_shape& shape, std::uint32_t /*operation*/,
                            std::size_t /*size*/) noexcept {
        return common::is_measured_against_mpi(shape) ? common::last_resort : common::above_all;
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
