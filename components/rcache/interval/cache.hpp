#pragma once

#include "components/rcache/interval/interval_tree.hpp"
#include "components/rcache/interval/monitor.hpp"

#include <tenon/mca/rcache.hpp>

#include <bit>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

namespace tenon::interval {

/// Registrations that do not overlap. They are not rounded to pages, so that the consecutive pieces of a buffer are not
/// merged again and again. rcache.h has the contract.
///
/// It keeps those of memory that the monitor watches or the host manages. All other memory is registered for each use.
///
/// A hit takes no lock. It finds an entry through a table of recent ones, or else in the tree; takes a reference if the
/// entry is still cached; and only then checks that it covers the range. Entries are used again and never freed, so one
/// that is found too late does no harm.
///
/// One thread can map and send an address while another's munmap of it has not yet been reported. Only a system call
/// shows that, so each hit makes one.
class Cache {
public:
    struct Options {
        std::size_t most_bytes = SIZE_MAX;
        std::size_t most_regions = SIZE_MAX;
        bool keeps_all = false;  ///< and relies on `invalidate` for memory that is not watched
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
        /// Twice the references, and 1 while it is in the tree. Whoever makes it 0 deregisters it. The release that
        /// first makes it more publishes the rest.
        std::atomic<std::uint64_t> state = 0;
        std::atomic<std::uint64_t> last_use = 0;
        std::uint64_t listed_use = 0;  // its place in `by_age_`, which catches up only when room is needed
    };

    static constexpr std::uint64_t cached = 1;
    static constexpr std::uint64_t reference = 2;

    static constexpr int recent_bits = 18;

    [[nodiscard]] std::atomic_ref<Entry*> recent(Range range) const {
        return std::atomic_ref(reinterpret_cast<Entry**>(
            recent_.data())[std::rotr(range.begin, 12) * 0x9e3779b97f4a7c15U >> (64 - recent_bits)]);
    }
    bool try_use(Entry* entry, Range range);
    [[gnu::noinline]] tenon_region* acquire_slowly(Range range, bool is_doubtful);

    // Under the lock:
    void hear_news();
    bool sees_changes_of(Range range);
    Entry* register_range(Range range, tenon_status& status);
    void keep(Entry& entry);
    void uncache(Entry& entry);
    std::size_t uncache_all_in(Range range);
    bool evict_oldest();
    void retire(Entry& entry);

    const tenon_registrar& registrar_;
    const Options options_;
    const std::unique_ptr<Monitor> monitor_;
    IntervalTree tree_;
    const utils::Mapping recent_{sizeof(void*) << recent_bits,
                                 MAP_PRIVATE | MAP_ANONYMOUS};                // only used pages cost memory
    alignas(utils::false_sharing_size) std::atomic<std::uint64_t> uses_ = 0;  // hits and misses

    alignas(utils::false_sharing_size) std::mutex mutex_;
    std::vector<Range> managed_;
    std::deque<Entry> entries_;
    std::vector<Entry*> vacant_;
    std::set<std::pair<std::uint64_t, Entry*>> by_age_;  // those in the tree
    std::size_t bytes_ = 0;                              // of those
    std::uint64_t misses_ = 0;
    std::uint64_t evictions_ = 0;
    std::uint64_t invalidations_ = 0;
};

}  // namespace tenon::interval
