// The host's side of the rcache framework.
#pragma once

#include "framework/component.hpp"

#include <tenon/mca/rcache.h>

#include <cstddef>

namespace tenon::framework {

const Framework& rcache_framework();

/// One transport's registration cache.
class Rcache {
public:
    /// Throws Declined.
    Rcache(Component& component, const tenon_registrar& registrar);
    Rcache(const Rcache&) = delete;
    Rcache& operator=(const Rcache&) = delete;
    ~Rcache() { table_.destroy(instance_); }

    tenon_status acquire(void* address, std::size_t size, tenon_region** region) noexcept {
        return table_.acquire(instance_, address, size, region);
    }
    void release(tenon_region* region) noexcept { table_.release(instance_, region); }
    void invalidate(void* address, std::size_t size) noexcept { table_.invalidate(instance_, address, size); }

    [[nodiscard]] tenon_rcache_counters counters() const noexcept {
        tenon_rcache_counters counts{};
        counts.struct_size = sizeof counts;
        table_.counters(instance_, &counts);
        return counts;
    }

private:
    const tenon_rcache_table table_;
    const tenon_registrar registrar_;
    void* instance_ = nullptr;
};

}  // namespace tenon::framework
