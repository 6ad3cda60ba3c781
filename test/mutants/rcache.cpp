// A cache that keeps the regions of managed memory, and the bugs of rcache.tsv.
#include "bug.hpp"

#include <tenon/mca/rcache.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

namespace {

using tenon::mca::Host;
using tenon::test::has_bug;

struct Range {
    Range(const void* address, std::size_t size)
        : begin(reinterpret_cast<std::uintptr_t>(address)), end(begin + size) {}

    [[nodiscard]] bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
    [[nodiscard]] bool overlaps(Range other) const { return std::max(begin, other.begin) < std::min(end, other.end); }

    std::uintptr_t begin;
    std::uintptr_t end;
};

class Cache {
public:
    static int query(Host /*host*/) { return 0; }

    Cache(Host /*host*/, const tenon_registrar& registrar) : registrar_(registrar) { newest_registrar = &registrar; }
    Cache(const Cache&) = delete;
    Cache& operator=(const Cache&) = delete;
    ~Cache() {
        while (kept_.size() > (has_bug("destroy_leaves_one") ? 1 : 0)) drop(kept_.begin());
    }

    tenon_region* acquire(void* address, std::size_t size) {
        const Range range(address, size);
        std::unique_lock lock(mutex_);
        if (const auto hit = std::ranges::find_if(kept_, [&](const Entry* one) { return serves(*one, range); });
            hit != kept_.end()) {
            ++counts_.hits;
            kept_.splice(kept_.end(), kept_, hit);
            if (++kept_.back()->uses == 256 && has_bug("narrow_use_count")) kept_.back()->uses = 0;
            return kept_.back();
        }
        ++(has_bug("misses_as_hits") ? counts_.hits : counts_.misses);
        if (has_bug("registers_unlocked")) lock.unlock();
        std::unique_ptr<Entry> entry = register_range(address, size, lock.owns_lock());
        if (!lock.owns_lock()) lock.lock();
        entry->is_kept = may_keep(range) && (kept_.size() < capacity || evict());
        if (entry->is_kept) kept_.push_back(entry.get());
        return entry.release();
    }

    void release(tenon_region* region) {
        const std::scoped_lock lock(mutex_);
        auto* const entry = static_cast<Entry*>(region);
        if (--entry->uses == 0 && !entry->is_kept && !(has_bug("leaks_invalidated") && entry->was_dropped))
            deregister(entry);
    }

    void invalidate(void* address, std::size_t size) {
        const Range range(address, has_bug("invalidate_misses_last_byte") && size > 1 ? size - 1 : size);
        const std::scoped_lock lock(mutex_);
        for (auto next = kept_.begin(); next != kept_.end();) {
            const auto one = next++;
            const Range own((*one)->address, (*one)->size);
            if (!own.overlaps(range) || (has_bug("invalidate_skips_used") && (*one)->uses != 0)) continue;
            ++(has_bug("invalidations_as_evictions") ? counts_.evictions : counts_.invalidations);
            drop(one);
            if (has_bug("invalidates_only_one")) return;
        }
    }

    void manage(void* address, std::size_t size) {
        const std::scoped_lock lock(mutex_);
        managed_.emplace_back(address, size);
    }

    tenon_rcache_counters counters() {
        const std::scoped_lock lock(mutex_);
        return counts_;
    }

private:
    struct Entry : tenon_region {
        long uses = 1;
        bool is_kept = false;
        bool was_dropped = false;
    };

    static constexpr std::size_t capacity = 200;

    static bool serves(const Entry& entry, Range range) {
        Range own(entry.address, entry.size);
        if (has_bug("hit_one_byte_short")) ++own.end;
        if (has_bug("low_address_bits"))
            return static_cast<std::uint32_t>(own.begin - range.begin) == 0 &&
                   own.end - own.begin >= range.end - range.begin;
        return own.contains(range);
    }

    [[nodiscard]] bool may_keep(Range range) const {
        if (has_bug("keeps_unwatched")) return true;
        return std::ranges::any_of(managed_, [&](Range one) {
            return has_bug("managed_by_overlap") ? one.overlaps(range) : one.contains(range);
        });
    }

    [[nodiscard]] const tenon_registrar& registrar() const {
        return has_bug("global_registrar") ? *newest_registrar.load() : registrar_;
    }

    std::unique_ptr<Entry> register_range(void* address, std::size_t size, bool may_evict) {
        auto entry = std::make_unique<Entry>();
        entry->address = address;
        entry->size = size;
        if (has_bug("rounds_to_64k")) entry->size += -Range(address, size).end % 65536;
        if (has_bug("clips_at_16m")) entry->size = std::min<std::size_t>(size, 16 << 20);
        tenon_status status = TENON_OK;
        do {
            status = registrar().register_region(registrar().transport, entry.get());
        } while (status == TENON_NO_MEMORY && ((may_evict && evict()) || has_bug("retries_for_ever")));
        tenon::mca::check(status == TENON_DECLINED && has_bug("declined_as_error") ? TENON_ERROR : status);
        if (has_bug("clips_the_key")) entry->key_size = std::min<std::size_t>(entry->key_size, 64);
        return entry;
    }

    /// Drops the least recently used region that is not in use, if there is one.
    bool evict() {
        const auto victim = std::ranges::find_if(kept_, [](const Entry* one) { return one->uses == 0; });
        if (victim == kept_.end() && has_bug("evicts_used") && kept_.size() == capacity)
            registrar().deregister_region(registrar().transport, kept_.front());
        if (victim == kept_.end()) return false;
        ++counts_.evictions;
        drop(victim);
        return true;
    }

    void drop(std::list<Entry*>::iterator place) {
        Entry* const entry = *place;
        kept_.erase(place);
        entry->is_kept = false;
        entry->was_dropped = true;
        if (entry->uses == 0) deregister(entry);
    }

    void deregister(Entry* entry) const {
        registrar().deregister_region(registrar().transport, entry);
        delete entry;
    }

    static inline std::atomic<const tenon_registrar*> newest_registrar = nullptr;

    const tenon_registrar& registrar_;
    std::mutex mutex_;  // guards the members below, and the entries; the registrar is called under it
    std::vector<Range> managed_;
    std::list<Entry*> kept_;  // the least recently used first
    tenon_rcache_counters counts_{};
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::rcache<Cache>(
    {.name = "mutant", .version = "1.0", .description = "Keeps managed memory, with bugs to switch on"}))
