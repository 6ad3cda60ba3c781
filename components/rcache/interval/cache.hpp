#pragma once

#include "components/rcache/interval/interval_tree.hpp"
#include "components/rcache/interval/monitor.hpp"

#include <tenon/mca/rcache.hpp>

#include <atomic>
#include <bit>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

namespace tenon::interval {

/// A registration cache whose cached regions do not overlap. They are not rounded to pages, so that consecutive pieces
/// of one buffer are not merged again and again. rcache.h has the contract.
///
/// It caches the registrations of memory that the monitor watches or the host manages. Other memory is registered for
/// each use, unless `keeps_all` is set.
///
/// A hit takes no lock. It finds an entry in a hash table of recent ones, or else in the tree, takes a reference if the
/// entry is still cached, and then checks again that the entry covers the range. Entries are recycled but never freed,
/// so a stale pointer to one is safe to follow.
///
/// One thread can map an address and send from it before the kernel has reported another thread's munmap of that
/// address. Only a system call can detect that, so with a monitor every hit makes one.
class Cache {
public:
    struct Options {
        std::size_t most_bytes = SIZE_MAX;
        std::size_t most_regions = SIZE_MAX;
        bool keeps_all = false;  ///< cache unwatched memory too, and rely on `invalidate` for it
    };

    /// The monitor may be null.
    Cache(const tenon_registrar& registrar, const Options& options, std::unique_ptr<Monitor> monitor);
    Cache(const Cache&) = delete;
    Cache& operator=(const Cache&) = delete;
    ~Cache();

    tenon_region* acquire(void* address, std::size_t size);
    void release(tenon_region* region);
    void invalidate(void* address, std::size_t size);
    void manage(void* address, std::size_t size);
    tenon_rcache_counters counters();

    /// Deregisters what the monitor has seen change, as the next `acquire` would.
    void drop_changed();

private:
    struct alignas(64) Entry : IntervalTree::Node, tenon_region {
        /// Twice the number of references, plus 1 while the entry is cached. The thread that brings it to 0 deregisters
        /// the region. The release store that first makes it non-zero publishes the other fields.
        std::atomic<std::uint64_t> state = 0;
        std::atomic<std::uint64_t> last_use = 0;
        std::uint64_t listed_use = 0;  // its key in `by_age_`, which is updated from `last_use` only during eviction
    };

    static constexpr std::uint64_t cached = 1;
    static constexpr std::uint64_t reference = 2;

    static constexpr int recent_bits = 18;

    /// The hash table's slot for a range. Any thread may store to it. It is only a hint, which `try_use` checks.
    [[nodiscard]] std::atomic_ref<Entry*> recent(Range range) const {
        return std::atomic_ref(reinterpret_cast<Entry**>(
            recent_.data())[std::rotr(range.begin, 12) * 0x9e3779b97f4a7c15U >> (64 - recent_bits)]);
    }

    /// Takes a reference if the entry is cached and covers the range. `entry` may be null or stale.
    bool try_use(Entry* entry, Range range);
    [[gnu::noinline]] tenon_region* acquire_slowly(Range range, bool is_change_pending);

    // These need `mutex_`.
    void apply_events();
    bool sees_changes_of(Range range);
    Entry* register_range(Range range, tenon_status& status);
    void keep(Entry& entry);
    void uncache(Entry& entry);
    std::size_t uncache_all_in(Range range);
    bool evict_oldest();
    void deregister(Entry& entry);

    const tenon_registrar& registrar_;
    const Options options_;
    const std::unique_ptr<Monitor> monitor_;
    IntervalTree tree_;
    const utils::Mapping recent_{sizeof(void*) << recent_bits,
                                 MAP_PRIVATE | MAP_ANONYMOUS};                // only used pages cost memory
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> uses_ = 0;  // hits plus misses; the LRU clock

    /// Guards the members below, changes of `tree_`, and the monitor's `watch` and `collect`. The registrar is called
    /// under it, and a network transport then takes its own lock.
    alignas(utils::false_sharing_size) std::mutex mutex_;
    std::vector<Range> managed_;
    std::deque<Entry> entries_;
    std::vector<Entry*> free_entries_;
    std::set<std::pair<std::uint64_t, Entry*>> by_age_;  // the cached entries, oldest first
    std::size_t bytes_ = 0;                              // their total size
    std::uint64_t misses_ = 0;
    std::uint64_t evictions_ = 0;
    std::uint64_t invalidations_ = 0;
};

}  // namespace tenon::interval
