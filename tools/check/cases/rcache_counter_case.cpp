// The case of a registration cache's counters.
#include "tools/check/cases/bare_cache.hpp"

namespace tenon::check::bare {
namespace {

void count_hits_and_misses(CachePass& pass, const Pages& pages) {
    BareCache cache(pass, pages.all());
    const tenon_rcache_counters first = cache.counters();
    expect((first.hits | first.misses | first.evictions | first.invalidations) == 0, "a new cache had counts above 0");

    std::uint64_t uses = 0;
    std::uint64_t misses = 0;
    for (; uses < 60; ++uses) {
        const std::uint64_t last = FakeNic::last_serial();
        if (cache.use(pages.range(uses % 3 * 1024, 1 + uses / 30)) > last) ++misses;
        const tenon_rcache_counters counts = cache.counters();
        expect(counts.misses == misses && counts.hits == uses + 1 - misses,
               "{} uses, of which {} made a registration, were counted as {} hits and {} misses", uses + 1, misses,
               counts.hits, counts.misses);
    }

    const std::uint64_t each = pass.scope.by_depth(300U, 70'000U, 1'000'000U);
    on_new_threads(4, [&](int thread) {
        for (std::uint64_t use = 0; use < each; ++use) cache.use(pages.range(static_cast<std::size_t>(thread) * 1024));
    });
    const tenon_rcache_counters counts = cache.counters();
    expect(counts.hits + counts.misses == uses + 4 * each,
           "{} uses by four threads were counted as {} hits and {} misses", uses + 4 * each, counts.hits,
           counts.misses);
    for (const std::size_t size :
         {offsetof(tenon_rcache_counters, invalidations), offsetof(tenon_rcache_counters, misses)})
        cache.counters(size);
}

// The regions are dropped by `invalidate`, or else to make room on the NIC.
void count_drops(CachePass& pass, const Pages& pages, bool invalidates) {
    BareCache cache(pass, pages.all());
    std::uint64_t dropped = 0;
    constexpr std::uint64_t rounds = 8;
    for (std::size_t round = 0; round < rounds; ++round) {
        cache.use(pages.range(2048 * round));
        const std::size_t kept = cache.nic.live();
        if (invalidates) {
            cache.invalidate(pages.all());
        } else {
            cache.nic.options.refusal = TENON_NO_MEMORY;
            if (const auto use = cache.try_acquire(pages.range(2048 * round + 1024))) cache.release(*use);
            cache.nic.options.refusal = TENON_OK;
        }
        if (cache.nic.live() < kept) ++dropped;
    }
    const tenon_rcache_counters counts = cache.counters();
    const std::uint64_t counted = invalidates ? counts.invalidations : counts.evictions;
    expect((counted != 0 || dropped < rounds) && counts.invalidations + counts.evictions <= rounds,
           "{} of {} regions were dropped {}, which was counted as {} evictions and {} invalidations", dropped, rounds,
           invalidates ? "by invalidate" : "to make room", counts.evictions, counts.invalidations);
}

void count_what_happens(CachePass& pass) {
    const Pages pages(16384);
    if (!pass.component.table().has("counters")) {
        BareCache cache(pass, pages.all());
        cache.use(pages.range(0));
        const tenon_rcache_counters counts = cache.counters();
        const std::uint64_t most = pass.component.wraps() ? 1 : 0;
        return expect(counts.hits + counts.misses <= most, "one use was counted as {} hits and {} misses", counts.hits,
                      counts.misses);
    }
    count_hits_and_misses(pass, pages);
    for (const bool invalidates : {true, false}) count_drops(pass, pages, invalidates);
}

}  // namespace

Case counting_case() {
    return {
        "counts",
        "rcache.h, counters: each use is a hit or a miss, and a dropped region is counted once, for its cause; if it "
        "is absent, all counts are 0",
        on_any_memory<count_what_happens>,
        {"counters"}};
}

}  // namespace tenon::check::bare
