// A cache that keeps nothing, and breaks the rcache contract in the way that the environment asks for.
#include "test/mutants/bug.hpp"

#include <tenon/mca/rcache.hpp>

#include <memory>

namespace {

using tenon::test::has_bug;

class Unruly {
public:
    static int query(tenon::mca::Host /*host*/) { return 0; }
    Unruly(tenon::mca::Host /*host*/, const tenon_registrar& registrar) : registrar_(registrar) {}

    tenon_region* acquire(void* address, std::size_t size) {
        auto region = std::make_unique<tenon_region>();
        region->address = address;
        region->size = has_bug("short_region") ? size - 1 : size;
        tenon::mca::check(registrar_.register_region(registrar_.transport, region.get()));
        if (has_bug("dead_region")) registrar_.deregister_region(registrar_.transport, region.get());
        return region.release();
    }

    void release(tenon_region* region) {
        const std::unique_ptr<tenon_region> owner(region);
        if (!has_bug("leak")) registrar_.deregister_region(registrar_.transport, region);
    }

private:
    const tenon_registrar& registrar_;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::rcache<Unruly>({.name = "unruly", .version = "6.6", .description = "Breaks rules"}))
