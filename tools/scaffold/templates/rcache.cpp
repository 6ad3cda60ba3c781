// A cache that keeps nothing, so that nothing can be stale. A cache that keeps regions must learn when their memory is
// unmapped, and needs `invalidate`. <tenon/mca/rcache.h> has the contract of each method.
#include <tenon/mca/rcache.hpp>

#include <array>
#include <memory>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The highest is chosen, unless a list names one."},
};

class Cache {
public:
    static int query(Host host) { return static_cast<int>(host.parameter("priority").integer); }

    Cache(Host /*host*/, const tenon_registrar& registrar) : registrar_(registrar) {}

    tenon_region* acquire(void* address, std::size_t size) const {
        auto region = std::make_unique<tenon_region>(tenon_region{address, size, nullptr, nullptr, 0});
        tenon::mca::check(registrar_.register_region(registrar_.transport, region.get()));
        return region.release();
    }

    void release(tenon_region* region) const {
        registrar_.deregister_region(registrar_.transport, region);
        delete region;
    }

private:
    const tenon_registrar& registrar_;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::rcache<Cache>({
    .name = "@NAME@",
    .version = "0.1",
    .description = "Registers memory for each use",
    .parameters = parameters,
}))
