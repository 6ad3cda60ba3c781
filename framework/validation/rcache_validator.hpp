// What mca_validate checks of a registration cache.
#pragma once

#include "framework/stack.hpp"

#include <tenon/mca/rcache.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>

namespace tenon::framework {

/// Stands between a cache and its transport, and knows which regions are registered and which are in use.
class RegistrationLedger {
public:
    RegistrationLedger(const Component& cache, const tenon_registrar& real) : cache_(cache), real_(real) {}
    RegistrationLedger(const RegistrationLedger&) = delete;
    RegistrationLedger& operator=(const RegistrationLedger&) = delete;

    /// The cache has been destroyed, so nothing may be left.
    ~RegistrationLedger();

    [[nodiscard]] tenon_registrar registrar();

    /// A clock that rises with each registration.
    [[nodiscard]] std::uint64_t now();

    /// `giver` has returned the region from an `acquire` that began at `began`.
    void note_use(const Component& giver, const tenon_region& region, std::uint64_t began);
    void note_release(const tenon_region& region);

    /// An `invalidate` of that range has returned, having begun at `began`.
    void note_invalidation(const void* address, std::size_t size, std::uint64_t began);

private:
    // A region may be copied, and a transport may give equal ones for the same range.
    using Key = std::tuple<std::uintptr_t, std::size_t, const void*>;
    struct Record {
        int registrations = 0;
        int uses = 0;
        std::uint64_t made_at = 0;
        std::uint64_t stale_since = UINT64_MAX;
    };

    static Key key_of(const tenon_region& region);
    tenon_status register_region(tenon_region* region);
    void deregister_region(tenon_region* region);

    const Component& cache_;
    const tenon_registrar real_;
    std::mutex mutex_;  // guards the members below, and is never held during a call of the cache or the transport
    std::map<Key, Record> records_;
    std::uint64_t clock_ = 0;
};

/// The layer that shows a cache's calls to its ledger.
class RcacheValidator {
public:
    using Table = tenon_rcache_table;

    RcacheValidator(const Bound<Table>& below, const Component& component, RegistrationLedger& ledger)
        : below_(below), component_(component), ledger_(ledger) {}

    static Table table();

private:
    tenon_status acquire(void* address, std::size_t size, tenon_region** region);
    void release(tenon_region* region);
    void invalidate(void* address, std::size_t size);

    const Bound<Table>& below_;
    const Component& component_;
    RegistrationLedger& ledger_;
};

}  // namespace tenon::framework
