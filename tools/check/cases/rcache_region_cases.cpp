// The cases of a registration cache's regions: what they cover, and how long they live.
#include "tools/check/cases/bare_cache.hpp"

#include <random>

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;
using Uses = std::vector<BareCache::Use>;

void release_all(BareCache& cache, Uses& uses) {
    for (const BareCache::Use& use : uses) cache.release(use);
    uses.clear();
}

/// The NIC does not touch the memory, but a cache may.
std::size_t largest_buffer(const Scope& scope) {
    const auto free = static_cast<std::size_t>(::sysconf(_SC_AVPHYS_PAGES)) * utils::page_size();
    const std::size_t wanted = std::size_t{1} << scope.by_depth(26, 31, 33);
    const std::size_t largest = std::min(wanted, std::max(std::bit_floor(free / 2), std::size_t{1} << 26));
    scope.not_covered(fmt::format("buffers beyond {} MiB", largest >> 20));
    return largest;
}

// Each range is one byte more than a region that the cache may have, at one end.
void cover_every_size(CachePass& pass) {
    const std::size_t page = utils::page_size();
    const std::size_t largest = largest_buffer(pass.scope);
    const Pages pages(largest / page + 4);
    for (const bool is_first_held : {false, true}) {
        BareCache cache(pass, pages.all());
        for (const std::size_t size : pass.scope.counts_up_to(largest)) {
            pass.trying(fmt::format("ranges of {} bytes", size));
            for (const std::size_t offset : {page, page + 1, 2 * page - 1, 2 * page - size % page}) {
                Uses uses = {cache.acquire(pages.all().subspan(offset, size))};
                if (!is_first_held) release_all(cache, uses);
                cache.use(pages.all().subspan(offset, size));
                cache.use(pages.all().subspan(offset + size - 1, 1));
                cache.use(pages.all().subspan(offset, size + 1));
                cache.use(pages.all().subspan(offset - 1, size + 1));
                release_all(cache, uses);
                cache.invalidate(pages.all());
            }
        }
        pass.trying("ranges of 0 bytes");
        for (const std::size_t offset : {page, page + 1}) {
            cache.use_nothing_at(&pages.all()[offset]);
            cache.use(pages.all().subspan(offset, 1));
            cache.use_nothing_at(&pages.all()[offset]);
        }
    }
}

// Addresses that agree in their low bits meet in a hash table, or when they are cut to 32 bits.
void tell_addresses_apart(CachePass& pass) {
    const std::size_t span = (std::size_t{1} << 33) + (std::size_t{8} << 20);
    void* const room = ::mmap(nullptr, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) return pass.scope.not_covered("buffers that lie far apart");
    pass.trying("buffers that are a power of two apart");
    const Memory all(static_cast<std::byte*>(room), span);
    const std::size_t page = utils::page_size();
    std::vector<Memory> buffers;
    for (std::size_t offset = 0; offset < span; offset = std::max(page, 2 * offset))
        map_anew(buffers.emplace_back(all.subspan(offset, page)));
    {
        BareCache cache(pass, {});
        for (const Memory buffer : buffers) {
            if (pass.is_managed) cache.manage(buffer);
        }
        for (int round = 0; round < 3; ++round) {
            for (const Memory buffer : buffers) {
                cache.use(buffers.front());
                cache.use(buffer);
            }
            if (round == 1) cache.invalidate(all.first((std::size_t{1} << 32) + 1));
        }
    }
    ::munmap(room, span);
}

void stay_inside_the_mapping(CachePass& pass) {
    const std::size_t page = utils::page_size();
    for (const std::size_t count : {1U, 3U, 600U}) {
        pass.trying(fmt::format("two mappings of {} pages, with unmapped pages around them", count));
        const Pages pages(2 * count + 3);
        std::ranges::fill(pages.all(), std::byte{7});
        BareCache cache(pass, {});
        cache.nic.options.needs_mapping = true;
        for (const std::size_t hole : {std::size_t{0}, count + 1, 2 * count + 2})
            ::munmap(pages.range(hole).data(), page);
        ::mprotect(pages.range(count + 2).data(), count * page, PROT_READ);
        for (const Memory mapping : {pages.range(1, count), pages.range(count + 2, count)}) {
            if (pass.is_managed) cache.manage(mapping);
            for (const Memory part : {mapping.last(1), mapping.first(1), mapping.subspan(1), mapping}) cache.use(part);
            expect(std::ranges::count(mapping, std::byte{7}) == std::ssize(mapping), "it changed the memory");
        }
    }
}

/// The uses that threads hold in common, so that one releases what another has acquired.
class SharedUses {
public:
    void add(const BareCache::Use& use) {
        const std::scoped_lock lock(mutex_);
        uses_.push_back(use);
    }

    void release_beyond(std::size_t kept, BareCache& cache, std::mt19937& random) {
        for (std::unique_lock lock(mutex_); uses_.size() > kept; lock.lock()) {
            std::swap(uses_.back(), uses_[random() % uses_.size()]);
            const BareCache::Use use = uses_.back();
            uses_.pop_back();
            lock.unlock();
            cache.release(use);
        }
    }

private:
    std::mutex mutex_;  // guards `uses_`; no lock is taken under it
    Uses uses_;
};

Memory random_part(Memory all, std::mt19937& random) {
    const std::size_t unit = random() % 2 == 0 ? 1 : utils::page_size();
    const Memory rest = all.subspan(random() % (all.size() / unit) * unit);
    const std::size_t doublings = random() % 16 == 0 ? 6 : 3;
    const std::size_t most = utils::page_size() << random() % doublings;
    return rest.first(std::min(rest.size(), (1 + random() % (most / unit)) * unit));
}

void use_at_random(CachePass& pass, int threads, std::size_t count, FakeNic::Options options = {},
                   bool is_slow = false) {
    const Pages pages(count);
    const Pages managed_later(300);
    std::atomic<std::size_t> next_to_manage = 0;
    BareCache cache(pass, pages.all(), [is_slow] {
        if (is_slow) std::this_thread::sleep_for(1us);
    });
    cache.nic.options = options;
    SharedUses held;
    const TimeBudget budget(pass.scope, 400ms);
    on_new_threads(threads, [&](int thread) {
        std::mt19937 random(static_cast<unsigned>(thread));
        for (int step = 0; step < 100 || !budget.is_spent(); ++step) {
            if (const auto use = cache.try_acquire(random_part(pages.all(), random))) held.add(*use);
            if (random() % (step / 2000 % 2 == 0 ? 8 : 200) == 0) cache.invalidate(random_part(pages.all(), random));
            if (step % 100 == 0) cache.counters();
            if (const std::size_t page = step % 20 == 0 ? next_to_manage++ : SIZE_MAX; page < 300)
                cache.manage(managed_later.range(page));
            held.release_beyond(random() % (step / 500 % 2 == 0 ? 6 : 60), cache, random);
        }
        held.release_beyond(0, cache, random);
    });
}

void cover_and_keep(CachePass& pass) {
    cover_every_size(pass);
    tell_addresses_apart(pass);
    for (const std::size_t pages : {4U, 64U, 4096U}) {
        pass.trying(fmt::format("random ranges in {} pages", pages));
        use_at_random(pass, 1, pages);
    }
}

// Another thread gets the CPU inside the registrar, where a cache is likely to have dropped its lock.
void share_among_threads(CachePass& pass) {
    for (const std::size_t pages : {2U, 64U, 4096U}) {
        for (const bool is_slow : {false, true}) {
            const int threads = pages == 64 && pass.scope.depth != Depth::quick ? 20 : 4;
            pass.trying(fmt::format("random ranges in {} pages, from {} threads, on a {} registrar", pages, threads,
                                    is_slow ? "slow" : "fast"));
            use_at_random(pass, threads, pages, {}, is_slow);
        }
    }

    pass.trying("hits on one region from several threads");
    const Pages pages(1);
    BareCache cache(pass, pages.all());
    const BareCache::Use first = cache.acquire(pages.all());
    const TimeBudget budget(pass.scope, 1500ms);
    on_new_threads(4, [&](int /*thread*/) {
        for (Uses uses; !budget.is_spent(); release_all(cache, uses)) {
            while (uses.size() < 16) uses.push_back(cache.acquire(pages.all()));
        }
    });
    cache.invalidate(pages.all());
    cache.release(first);
}

void count_references(CachePass& pass) {
    const Pages pages(4);
    BareCache cache(pass, pages.all());
    for (const std::size_t count : Scope{}.counts_up_to(pass.scope.by_depth(256U, 65536U, 65536U))) {
        pass.trying(fmt::format("{} uses of one range at once", count));
        Uses uses;
        while (uses.size() < count) uses.push_back(cache.acquire(pages.range(0)));
        cache.nic.options.refusal = TENON_NO_MEMORY;  // so that it evicts what it takes to be unused
        if (const auto other = cache.try_acquire(pages.range(3))) cache.release(*other);
        cache.nic.options.refusal = TENON_OK;
        cache.invalidate(pages.all());
        release_all(cache, uses);
        cache.check_at_rest();
    }
}

// The ranges have a page between them, so that they are not merged.
void fill_the_cache(CachePass& pass) {
    const Scope& scope = pass.scope;
    for (const bool are_all_held : {true, false}) {
        const std::size_t most =
            are_all_held ? scope.by_depth(300U, 20'000U, 140'000U) : scope.by_depth(1100U, 140'000U, 600'000U);
        const Pages pages(2 * most);
        BareCache cache(pass, pages.all());
        const TimeBudget budget(scope, 6s);
        Uses uses;
        std::size_t count = 0;
        for (; count < most && (count < 300 || !budget.is_spent()); ++count) {
            if (std::has_single_bit(count))
                pass.trying(fmt::format("over {} ranges, {} in use", count, are_all_held ? "all" : "a few"));
            uses.push_back(cache.acquire(pages.range(2 * count)));
            if (are_all_held || count % 997 == 0) continue;
            cache.release(uses.back());
            uses.pop_back();
        }
        scope.not_covered(fmt::format("more than {} regions{}", count, are_all_held ? " in use at once" : ""));
        for (const Memory range : {pages.range(count, 1), pages.range(count / 2, count)}) {
            cache.invalidate(range);
            for (std::size_t index = 0; index < count; index += 1 + count / 1000) cache.use(pages.range(2 * index));
        }
        release_all(cache, uses);
    }
}

void pass_on_a_refusal(CachePass& pass) {
    for (const tenon_status refusal : {TENON_NO_MEMORY, TENON_DECLINED, TENON_ERROR}) {
        for (const bool is_held : {false, true}) {
            pass.trying(fmt::format("a registrar that returns {}, next to a region that is {}", refusal,
                                    is_held ? "in use" : "not in use"));
            const Pages pages(4096);
            BareCache cache(pass, pages.all());
            Uses uses = {cache.acquire(pages.range(2, 2))};
            if (!is_held) release_all(cache, uses);
            const std::array ranges = {pages.range(4000), pages.range(3, 2), pages.range(1, 2), pages.range(0, 2000)};
            cache.nic.options.refusal = refusal;
            for (int round = 0; round < pass.scope.by_depth(20, 1100, 70'000); ++round) {
                for (const Memory range : ranges) {
                    if (const auto use = cache.try_acquire(range)) cache.release(*use);
                }
            }
            cache.nic.options.refusal = TENON_OK;
            // A cache may remember that the transport cannot reach those pages.
            if (refusal == TENON_DECLINED) cache.change(pages.all(), "mmap", [&] { map_anew(pages.all()); });
            cache.use(pages.range(2, 2));
            for (const Memory range : ranges) cache.use(range);
            release_all(cache, uses);
        }
    }
    for (const int threads : {1, 4}) {
        for (const auto& [regions, pages] : {std::pair(1U, 1000U), {8U, 1000U}, {1000U, 24U}}) {
            pass.trying(fmt::format("random ranges from {} threads, with room for {} regions and {} pages", threads,
                                    regions, pages));
            use_at_random(pass, threads, 256, {.most_regions = regions, .most_bytes = pages * utils::page_size()});
        }
    }
}

void keep_caches_apart(CachePass& pass) {
    const Pages pages(8);
    BareCache first(pass, pages.all());
    const BareCache::Use kept = first.acquire(pages.range(0));
    for (int round = 0; round < 3; ++round) {
        BareCache second(pass, pages.all());
        for (std::size_t step = 0; step < 24; ++step) {
            for (BareCache* cache : {&first, &second}) cache->use(pages.range(step % 4 * 2));
            if (step % 5 == 4) (step % 2 == 0 ? first : second).invalidate(pages.all());
        }
    }
    first.use(pages.range(6));
    first.release(kept);
}

}  // namespace

Cases region_cases() {
    const char* const stays_valid = "rcache.h, acquire: the region covers the range, and stays valid until its release";
    return {
        {"covers_and_keeps", stays_valid, on_any_memory<cover_and_keep>},
        {"edge_of_a_mapping", "rcache.h, acquire: the region may cover more, but only of memory that is mapped",
         on_any_memory<stay_inside_the_mapping>},
        {"many_uses", stays_valid, on_any_memory<count_references>},
        {"many_regions", stays_valid, on_any_memory<fill_the_cache>},
        {"many_threads", "rcache.h, acquire and release: any thread, concurrently", on_any_memory<share_among_threads>},
        {"card_that_is_full", "rcache.h, acquire: returns TENON_OK, or the registrar's status",
         on_any_memory<pass_on_a_refusal>},
        {"two_caches", "rcache.h, create: makes the cache of one transport", on_any_memory<keep_caches_apart>},
    };
}

}  // namespace tenon::check::bare
