// The host's side of the rcache framework.
#pragma once

#include "framework/stack.hpp"

#include <tenon/mca/rcache.h>

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace tenon::framework {

const Framework& rcache_framework();

class RegistrationLedger;

/// One transport's registration cache.
class Rcache {
public:
    /// Throws Declined if the component cannot create its cache.
    Rcache(Component& component, const tenon_registrar& registrar);
    Rcache(const Rcache&) = delete;
    Rcache& operator=(const Rcache&) = delete;
    ~Rcache();

    /// Throws Declined if the wrapper cannot create its object.
    void wrap(Component& wrapper);

    tenon_status acquire(void* address, std::size_t size, tenon_region** region) noexcept {
        catch_up();
        return stack_.call(&T::acquire, address, size, region);
    }
    void release(tenon_region* region) noexcept { stack_.call(&T::release, region); }
    void invalidate(void* address, std::size_t size) noexcept { stack_.call(&T::invalidate, address, size); }

    /// Tells the cache that it need not watch `memory`: only this rank's runtime replaces those pages, and it always
    /// calls `invalidate` when it does.
    void manage(std::span<std::byte> memory) noexcept { stack_.call(&T::manage, memory.data(), memory.size()); }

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
        stack_.call(&T::counters, &counts);
        return counts;
    }

private:
    using T = tenon_rcache_table;

    tenon_status create(const T& table, const tenon_host* host, void** cache) const;
    void invalidate_shared() noexcept;

    const std::unique_ptr<RegistrationLedger> ledger_;  // only under mca_validate
    const tenon_registrar registrar_;
    Stack<T, &T::destroy> stack_;
    bool keeps_regions_;
    std::atomic<const std::atomic<std::uint64_t>*> changes_ = nullptr;
    std::atomic<std::uint64_t> changes_seen_ = 0;
    // Guards `shared_` and the writes to `changes_` and `changes_seen_`. The rcache component's `invalidate` and
    // `manage` run under it, so it is taken before the component's own locks.
    std::mutex mutex_;
    std::vector<std::span<std::byte>> shared_;
};

}  // namespace tenon::framework
