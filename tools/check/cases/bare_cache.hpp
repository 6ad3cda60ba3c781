// A registration cache on a fake NIC, which knows of each registration whether it is in use and whether it is stale.
#pragma once

#include "tools/check/cases/bare_object.hpp"
#include "utils/mapping.hpp"

#include <tenon/mca/rcache.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>

namespace tenon::check::bare {

using Memory = std::span<std::byte>;

/// Private pages, which cost nothing until they are touched. Throws Skipped if there is no room for them.
class Pages {
public:
    explicit Pages(std::size_t count);

    [[nodiscard]] Memory all() const { return all_; }
    [[nodiscard]] Memory range(std::size_t first, std::size_t count = 1) const {
        return all_.subspan(first * utils::page_size(), count * utils::page_size());
    }

private:
    utils::Mapping mapping_;  // has a margin on each side, for a cache that registers more than it is asked for
    Memory all_;
};

/// Replaces the pages with new private ones.
void map_anew(Memory pages);

/// Any thread may call any member.
class FakeNic {
public:
    /// Only `register_region` reads these, so they may change between calls of `acquire`.
    struct Options {
        std::size_t most_regions = SIZE_MAX;  ///< beyond these two limits, it returns TENON_NO_MEMORY
        std::size_t most_bytes = SIZE_MAX;
        tenon_status refusal = TENON_OK;  ///< its answer to every registration
        bool needs_mapping = false;       ///< it returns TENON_ERROR for addresses that are not mapped
    };

    /// What makes a registration stale. The range is compared with what `acquire` is asked for, unless it spoils the
    /// whole registration.
    struct Change {
        Memory range;
        const char* cause;
        bool spoils_whole;
        std::uint64_t number = 0;
    };

    /// `on_call` is called after each registration and before each deregistration, with no lock held.
    explicit FakeNic(std::function<void()> on_call) : on_call_(std::move(on_call)) {}

    [[nodiscard]] const tenon_registrar& registrar() const { return registrar_; }

    /// Registrations are numbered from 1, across all NICs. This is the number of the last.
    static std::uint64_t last_serial() { return serials; }
    static std::uint64_t serial_of(const tenon_region& region) {
        return reinterpret_cast<std::uintptr_t>(region.handle);
    }

    [[nodiscard]] std::size_t live() const;
    [[nodiscard]] std::uint64_t changes() const { return changes_; }
    [[nodiscard]] std::uint64_t refusals() const { return refusals_; }
    [[nodiscard]] tenon_status last_refusal() const { return last_refusal_; }

    /// Notes that a change has ended, which affects the registrations up to that serial.
    void note(Change change, std::uint64_t last_affected);

    /// Checks a region that an `acquire` has given, which began after that many changes.
    void begin_use(const tenon_region& region, Memory asked, std::uint64_t changes);
    void end_use(const tenon_region& region);

    Options options;

private:
    struct Registration {
        tenon_region region;
        long uses = 0;
        std::vector<Change> changes = {};
    };

    tenon_status register_region(tenon_region* region);
    void deregister_region(tenon_region* region);
    [[nodiscard]] tenon_status answer_to(const tenon_region& region) const;

    static inline std::atomic<std::uint64_t> serials = 0;

    const std::function<void()> on_call_;
    const tenon_registrar registrar_{this, framework::member<&FakeNic::register_region>,
                                     framework::member<&FakeNic::deregister_region>};
    // Guards the members below, of which the atomic ones are also read without it. The cache may hold its own locks
    // when it is taken. No lock is taken under it.
    mutable std::mutex mutex_;
    std::map<std::uint64_t, Registration> live_;  // by serial
    std::size_t bytes_ = 0;
    std::atomic<std::uint64_t> changes_ = 0;
    std::atomic<std::uint64_t> refusals_ = 0;
    std::atomic<tenon_status> last_refusal_ = TENON_OK;
};

/// One pass of a case. A cache may keep only the regions of managed memory, so most cases make a pass for that.
struct CachePass : Standalone {
    void trying(const std::string& step) const { scope.trying(is_managed ? step + ", in managed memory" : step); }

    bool is_managed;
};

/// The cache under test. It checks every region that the cache gives.
class BareCache {
public:
    /// One use of a region.
    struct Use {
        tenon_region* region;
        tenon_region as_given;
    };

    /// `memory` is what the case will use. If the pass says so, the host manages it.
    BareCache(CachePass& pass, Memory memory, std::function<void()> on_nic_call = {});
    BareCache(const BareCache&) = delete;
    BareCache& operator=(const BareCache&) = delete;
    ~BareCache();

    /// Returns nothing if the NIC has refused, and the cache has passed that on.
    std::optional<Use> try_acquire(Memory memory);
    Use acquire(Memory memory);
    void release(const Use& use);

    /// Acquires and releases. Returns the registration's serial.
    std::uint64_t use(Memory memory);

    /// For a range of no bytes, which the cache may refuse.
    void use_nothing_at(std::byte* address);

    void invalidate(Memory memory);
    void manage(Memory memory) { object_->call(&Table::manage, static_cast<void*>(memory.data()), memory.size()); }
    tenon_rcache_counters counters(std::size_t size = sizeof(tenon_rcache_counters));

    /// Calls `replace`, which gives that range other pages. The cache must notice by itself, unless the
    /// memory is managed or its monitor is off.
    void change(Memory pages, const char* cause, const std::function<void()>& replace);

    /// The second half of `change`. `last_affected` is the last serial from before the change.
    void note_change(Memory pages, const char* cause, std::uint64_t last_affected);

    /// Whether the component has that entry, or wraps one that has.
    [[nodiscard]] bool has(const char* entry) const { return tested_.table().has(entry) || object_->has(entry); }

    /// Call it when no region is in use.
    void check_at_rest();

    FakeNic nic;

private:
    using Table = tenon_rcache_table;

    const framework::Component& tested_;
    std::optional<BareObject<Table>> object_;
    bool can_invalidate_;
    bool is_told_of_changes_;
};

/// Whether a setting has turned the cache's monitor off, which leaves it to the program to report changes of memory.
bool relies_on_the_program(const framework::Configuration& configuration, const std::string& name);

/// Runs a case on the program's own memory.
template <void (*body)(CachePass&)>
void on_own_memory(Standalone& standalone) {
    const SimulatedJob job(standalone.configuration, {});
    CachePass pass{standalone, false};
    body(pass);
}

/// The same, and then again on managed memory if the cache can tell the difference.
template <void (*body)(CachePass&)>
void on_any_memory(Standalone& standalone) {
    const SimulatedJob job(standalone.configuration, {});
    CachePass pass{standalone, false};
    body(pass);
    pass.is_managed = BareCache(pass, {}).has("manage");
    if (pass.is_managed) body(pass);
}

// The parts of `rcache_cases`.
Cases region_cases();
Cases staleness_cases();
Cases invalidation_cases();
Case counting_case();

}  // namespace tenon::check::bare
