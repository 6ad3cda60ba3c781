// The host's side of the rcache framework.
#pragma once

#include "framework/component.hpp"

#include <tenon/mca/rcache.h>

#include <atomic>
#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

namespace tenon::framework {

const Framework& rcache_framework();

/// One transport's registration cache.
class Rcache {
public:
    /// Throws Declined if the component cannot create its cache.
    Rcache(Component& component, const tenon_registrar& registrar);
    Rcache(const Rcache&) = delete;
    Rcache& operator=(const Rcache&) = delete;
    ~Rcache() { table_.destroy(instance_); }

    tenon_status acquire(void* address, std::size_t size, tenon_region** region) noexcept {
        catch_up();
        return table_.acquire(instance_, address, size, region);
    }
    void release(tenon_region* region) noexcept { table_.release(instance_, region); }
    void invalidate(void* address, std::size_t size) noexcept { table_.invalidate(instance_, address, size); }

    /// Tells the cache that it need not watch `memory`: only this rank's runtime replaces those pages, and it always
    /// calls `invalidate` when it does.
    void manage(std::span<std::byte> memory) noexcept { table_.manage(instance_, memory.data(), memory.size()); }

    /// The same for memory whose pages the node's other ranks replace. Those ranks increment `changes` when they do.
    /// All such memory shares that one counter, so each increment invalidates all of it.
    void manage_shared(std::span<std::byte> memory, const std::atomic<std::uint64_t>& changes);

    /// Invalidates the shared memory if `changes` has risen since the last check. `acquire` does this too.
    void catch_up() noexcept {
        if (const auto* changes = changes_.load(); changes != nullptr && *changes != changes_seen_) [[unlikely]]
            invalidate_shared();
    }

    [[nodiscard]] tenon_rcache_counters counters() const noexcept {
        tenon_rcache_counters counts{};
        counts.struct_size = sizeof counts;
        table_.counters(instance_, &counts);
        return counts;
    }

private:
    void invalidate_shared() noexcept;

    const tenon_rcache_table table_;
    const tenon_registrar registrar_;
    const bool keeps_regions_;
    void* instance_ = nullptr;
    std::atomic<const std::atomic<std::uint64_t>*> changes_ = nullptr;
    std::atomic<std::uint64_t> changes_seen_ = 0;
    // Guards `shared_` and the writes to `changes_` and `changes_seen_`. The rcache component's `invalidate` and
    // `manage` run under it, so it is taken before the component's own locks.
    std::mutex mutex_;
    std::vector<std::span<std::byte>> shared_;
};

}  // namespace tenon::framework
