// A barrier that lets every rank go at once, or none.
#include "test/mutants/bug.hpp"

#include <tenon/mca/barrier.hpp>

namespace {

struct Unruly {
    static tenon::mca::Offer query(tenon::mca::Host /*host*/, const tenon_team_shape& /*shape*/) { return {}; }
    Unruly(tenon::mca::Host /*host*/, tenon::mca::Team /*team*/) {}

    static bool start(std::uint64_t /*number*/) { return test(); }
    static bool test() { return !tenon::test::has_bug("never_ends"); }
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::barrier<Unruly>({.name = "unruly", .version = "6.6", .description = "Breaks rules"}))
