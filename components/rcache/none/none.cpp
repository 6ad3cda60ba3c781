// The cache that keeps nothing: every use is a registration of its own, so none can be stale.
#include <tenon/mca/rcache.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace tenon::none {
namespace {

class Cache {
public:
    static int query(mca::Host /*host*/) { return 10; }

    Cache(mca::Host /*host*/, const tenon_registrar& registrar) : registrar_(registrar) {}

    tenon_region* acquire(void* address, std::size_t size) {
        misses_.fetch_add(1, std::memory_order_relaxed);
        auto region = std::make_unique<tenon_region>();
        region->address = address;
        region->size = size;
        mca::check(registrar_.register_region(registrar_.transport, region.get()));
        return region.release();
    }

    void release(tenon_region* region) {
        const std::unique_ptr<tenon_region> owner(region);
        registrar_.deregister_region(registrar_.transport, region);
    }

    [[nodiscard]] tenon_rcache_counters counters() const { return {sizeof(tenon_rcache_counters), 0, misses_, 0, 0}; }

private:
    const tenon_registrar& registrar_;
    std::atomic<std::uint64_t> misses_ = 0;
};

}  // namespace
}  // namespace tenon::none

TENON_EXPORT_COMPONENT(tenon::mca::rcache<tenon::none::Cache>({
    .name = "none",
    .version = PACKAGE_VERSION,
    .description = "Registers memory for each use, and keeps nothing",
}))
