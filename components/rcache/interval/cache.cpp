#include "components/rcache/interval/cache.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

namespace tenon::interval {
namespace {

std::size_t size_of(Range range) { return range.end - range.begin; }

}  // namespace

Cache::Cache(const tenon_registrar& registrar, const Options& options, std::unique_ptr<Monitor> monitor)
    : registrar_(registrar), options_(options), monitor_(std::move(monitor)) {
    if (!recent_) throw std::bad_alloc();
}

Cache::~Cache() { uncache_all_in({0, UINTPTR_MAX}); }

// A change counts as under way until its event has been read, and `has_events` is true from just before that read.
// Asking in this order therefore misses no change.
tenon_region* Cache::acquire(void* address, std::size_t size) {
    const Range range = Range::of(address, std::max<std::size_t>(size, 1));
    const bool is_change_pending = monitor_ && monitor_->is_change_under_way();
    if (is_change_pending || (monitor_ && monitor_->has_events())) [[unlikely]]
        return acquire_slowly(range, is_change_pending);
    const std::atomic_ref<Entry*> slot = recent(range);
    if (Entry* entry = slot.load(std::memory_order_acquire); try_use(entry, range)) [[likely]]
        return entry;
    auto* const entry = static_cast<Entry*>(tree_.find(range.begin));
    if (!try_use(entry, range)) return acquire_slowly(range, false);
    slot.store(entry, std::memory_order_release);
    return entry;
}

bool Cache::try_use(Entry* entry, Range range) {
    const auto covers = [&] {
        return entry->begin.load(std::memory_order_relaxed) <= range.begin &&
               range.end <= entry->end.load(std::memory_order_relaxed);
    };
    if (entry == nullptr || !covers()) return false;
    std::uint64_t state = entry->state.load(std::memory_order_relaxed);
    do {
        if ((state & cached) == 0) return false;
    } while (!entry->state.compare_exchange_weak(state, state + reference, std::memory_order_acquire));
    if (!covers()) [[unlikely]] {  // recycled since the first check, which cannot happen under the lock
        release(entry);
        return false;
    }
    entry->last_use.store(uses_.fetch_add(1, std::memory_order_relaxed), std::memory_order_relaxed);
    return true;
}

void Cache::release(tenon_region* region) {
    auto& entry = static_cast<Entry&>(*region);
    if (entry.state.fetch_sub(reference, std::memory_order_acq_rel) != reference) [[likely]]
        return;
    const std::scoped_lock lock(mutex_);
    deregister(entry);
}

// The memory is watched before it is registered, so that no change between the two is missed.
tenon_region* Cache::acquire_slowly(Range range, bool is_change_pending) {
    const std::scoped_lock lock(mutex_);
    apply_events();
    if (is_change_pending && monitor_->is_change_under_way()) invalidations_ += uncache_all_in(range);
    apply_events();
    if (auto* entry = static_cast<Entry*>(tree_.find(range.begin)); try_use(entry, range)) return entry;
    ++misses_;
    const std::uint64_t use = uses_.fetch_add(1, std::memory_order_relaxed);

    Range merged = range;
    if (const auto* first = tree_.find(range.begin)) merged.begin = first->begin;
    if (const auto* last = tree_.find(range.end - 1)) merged.end = last->end;
    if (size_of(merged) > options_.most_bytes) merged = range;
    bool may_keep = size_of(merged) <= options_.most_bytes && options_.most_regions != 0 && sees_changes_of(merged);
    if (may_keep) uncache_all_in(merged);
    const auto is_full = [&] {
        return by_age_.size() >= options_.most_regions || size_of(merged) > options_.most_bytes - bytes_;
    };
    while (may_keep && is_full()) may_keep = evict_oldest();

    tenon_status status = TENON_OK;
    Entry* entry = register_range(may_keep ? merged : range, status);
    if (entry == nullptr && may_keep && size_of(merged) > size_of(range)) entry = register_range(range, status);
    if (entry == nullptr) throw mca::HostFailure(status);
    entry->last_use = entry->listed_use = use;
    if (may_keep) {
        keep(*entry);
        recent(range).store(entry, std::memory_order_release);
    }
    entry->state.store(may_keep ? reference + cached : reference, std::memory_order_release);
    return entry;
}

void Cache::apply_events() {
    if (!monitor_ || !monitor_->has_events()) return;
    monitor_->collect([this](Range changed) { invalidations_ += uncache_all_in(changed); });
}

bool Cache::sees_changes_of(Range range) {
    return std::ranges::any_of(managed_, [&](Range one) { return one.contains(range); }) ||
           (monitor_ && monitor_->watch(range)) || options_.keeps_all;
}

Cache::Entry* Cache::register_range(Range range, tenon_status& status) {
    if (free_entries_.empty()) {
        if (free_entries_.capacity() <= entries_.size()) free_entries_.reserve(2 * entries_.size() + 1);
        free_entries_.push_back(&entries_.emplace_back());
    }
    tenon_region region{};
    do {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it was an address
        region = {reinterpret_cast<void*>(range.begin), size_of(range), nullptr, nullptr, 0};
        status = registrar_.register_region(registrar_.transport, &region);
    } while (status == TENON_NO_MEMORY && evict_oldest());
    if (status != TENON_OK) return nullptr;

    Entry& entry = *free_entries_.back();
    free_entries_.pop_back();
    static_cast<tenon_region&>(entry) = region;
    entry.begin = range.begin;
    entry.end = range.end;
    return &entry;
}

void Cache::keep(Entry& entry) {
    by_age_.emplace(entry.listed_use, &entry);
    tree_.insert(entry);
    bytes_ += entry.size;
}

// Removes the entry from the cache. Threads that hold a reference keep using it, and the last one deregisters it.
void Cache::uncache(Entry& entry) {
    tree_.remove(entry);
    by_age_.erase({entry.listed_use, &entry});
    bytes_ -= entry.size;
    if (entry.state.fetch_sub(cached, std::memory_order_acq_rel) == cached) deregister(entry);
}

std::size_t Cache::uncache_all_in(Range range) {
    for (std::size_t count = 0;; ++count) {
        auto* const entry = static_cast<Entry*>(tree_.first_ending_after(range.begin));
        if (entry == nullptr || entry->begin >= range.end) return count;
        uncache(*entry);
    }
}

// Evicts the least recently used entry that has no references. Returns false if there is none.
bool Cache::evict_oldest() {
    for (auto next = by_age_.begin(); next != by_age_.end();) {
        Entry& entry = *next->second;
        if (entry.state.load(std::memory_order_relaxed) != cached) {
            ++next;
        } else if (const std::uint64_t last_use = entry.last_use; last_use > entry.listed_use) {
            const auto place = *next;
            auto node = by_age_.extract(next);
            node.value().first = entry.listed_use = last_use;
            by_age_.insert(std::move(node));
            next = by_age_.upper_bound(place);
        } else {
            uncache(entry);
            ++evictions_;
            return true;
        }
    }
    return false;
}

void Cache::deregister(Entry& entry) {
    registrar_.deregister_region(registrar_.transport, &entry);
    free_entries_.push_back(&entry);
}

void Cache::invalidate(void* address, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (size != 0) invalidations_ += uncache_all_in(Range::of(address, size));
}

void Cache::manage(void* address, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    managed_.push_back(Range::of(address, size));
}

void Cache::drop_changed() {
    const std::scoped_lock lock(mutex_);
    apply_events();
}

tenon_rcache_counters Cache::counters() {
    const std::scoped_lock lock(mutex_);
    apply_events();
    return {sizeof(tenon_rcache_counters), uses_ - misses_, misses_, evictions_, invalidations_};
}

}  // namespace tenon::interval
