// The conformance cases of registration caches.
#include "base/runtime/job.hpp"
#include "framework/rcache/rcache.hpp"
#include "framework/selection.hpp"
#include "tools/check/cases/case.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "tools/check/transport_checks.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <thread>

namespace tenon::check {
namespace {

/// The cache under test, on top of a fake NIC that gives each registration a serial number. The number is stored in the
/// region's `key_size`.
class CacheOnFakeNic {
public:
    static constexpr std::size_t pages = 64;

    explicit CacheOnFakeNic(Standalone& standalone) : job_(standalone.configuration, {}) {
        try {
            framework::query_priority<tenon_rcache_table>(standalone.component);
            cache_.emplace(standalone.component, tenon_registrar{this, register_region, deregister_region});
        } catch (const framework::Declined& declined) {
            throw Skipped(declined.what());
        }
    }
    CacheOnFakeNic(const CacheOnFakeNic&) = delete;
    CacheOnFakeNic& operator=(const CacheOnFakeNic&) = delete;
    ~CacheOnFakeNic() {
        cache_.reset();
        require(live() == 0, fmt::format("destroy left {} regions registered", live()));
    }

    framework::Rcache& cache() { return *cache_; }
    [[nodiscard]] std::span<std::byte> range(std::size_t first, std::size_t count) const {
        return {memory_.data() + first * utils::page_size(), count * utils::page_size()};
    }
    [[nodiscard]] std::size_t last_serial() const { return made_; }
    void refuse_all(bool refuses) { refuses_ = refuses; }

    std::size_t live() {
        const std::scoped_lock lock(mutex_);
        return live_.size();
    }

    tenon_region* acquire(std::span<std::byte> bytes) {
        tenon_region* region = nullptr;
        if (cache_->acquire(bytes.data(), bytes.size(), &region) != TENON_OK)
            give_up("acquire failed: " + framework::take_reason());
        const auto* const start = static_cast<const std::byte*>(region->address);
        require(start <= bytes.data() && start + region->size >= bytes.data() + bytes.size(),
                "a region did not cover the range that was asked for");
        require_live(*region);
        return region;
    }

    /// Returns the region's serial number.
    std::size_t release(tenon_region* region) {
        require_live(*region);
        const std::size_t serial = region->key_size;
        cache_->release(region);
        return serial;
    }

    std::size_t use(std::span<std::byte> bytes) { return release(acquire(bytes)); }

private:
    void require_live(const tenon_region& region) {
        const std::scoped_lock lock(mutex_);
        require(live_.contains(region.key_size), "a region that was in use was not registered");
    }

    static tenon_status register_region(void* nic, tenon_region* region) {
        auto& self = *static_cast<CacheOnFakeNic*>(nic);
        const std::scoped_lock lock(self.mutex_);
        if (self.refuses_) return TENON_NO_MEMORY;
        self.live_.insert(region->key_size = ++self.made_);
        return TENON_OK;
    }

    static void deregister_region(void* nic, tenon_region* region) {
        auto& self = *static_cast<CacheOnFakeNic*>(nic);
        const std::scoped_lock lock(self.mutex_);
        require(self.live_.erase(region->key_size) == 1, "it deregistered a region that was not registered");
    }

    SimulatedJob job_;
    const utils::Mapping memory_{pages * utils::page_size(), MAP_PRIVATE | MAP_ANONYMOUS};
    // The mutex guards `live_`. The cache's callbacks take it, perhaps under the cache's own locks. No lock is taken
    // while it is held.
    std::mutex mutex_;
    std::set<std::size_t> live_;
    std::atomic<std::size_t> made_ = 0;
    std::atomic<bool> refuses_ = false;
    std::optional<framework::Rcache> cache_;
};

void map_anew(std::span<std::byte> pages) {
    std::ignore =
        ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

void use_at_random(CacheOnFakeNic& nic, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<tenon_region*> held;
    for (int step = 0; step < 3000; ++step) {
        const std::span<std::byte> some = nic.range(random() % (CacheOnFakeNic::pages - 4), 4);
        const std::size_t start = random() % some.size();
        held.push_back(nic.acquire(some.subspan(start, 1 + random() % (some.size() - start))));
        if (step % 50 == 0) nic.cache().invalidate(some.data(), some.size());
        for (const std::size_t kept = random() % 6; held.size() > kept; held.pop_back()) {
            std::swap(held.back(), held[random() % held.size()]);
            nic.release(held.back());
        }
    }
    for (tenon_region* region : held) nic.release(region);
}

template <unsigned threads>
void cover_and_keep(Standalone& standalone) {
    CacheOnFakeNic nic(standalone);
    std::array<std::jthread, threads> users;
    for (unsigned seed = 0; std::jthread & user : users) user = std::jthread(use_at_random, std::ref(nic), seed++);
}

void miss_after_a_change(Standalone& standalone) {
    using Pages = std::span<std::byte>;
    const std::array<std::pair<const char*, void (*)(Pages)>, 4> changes = {{
        {"mmap with MAP_FIXED", map_anew},
        {"munmap and mmap",
         [](Pages pages) {
             ::munmap(pages.data(), pages.size());
             map_anew(pages);
         }},
        {"madvise with MADV_DONTNEED", [](Pages pages) { ::madvise(pages.data(), pages.size(), MADV_DONTNEED); }},
        {"mremap",
         [](Pages pages) {
             ::mremap(pages.data() + 16 * utils::page_size(), pages.size(), pages.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
                      pages.data());
         }},
    }};
    for (const auto& [name, change] : changes) {
        for (const bool is_in_use : {false, true}) {
            CacheOnFakeNic nic(standalone);
            const Pages buffer = nic.range(8, 4);
            std::ranges::fill(buffer, std::byte{1});
            nic.use(buffer);
            tenon_region* const held = is_in_use ? nic.acquire(buffer) : nullptr;
            const std::size_t older = nic.last_serial();
            change(nic.range(10, 1));
            require(nic.use(buffer) > older,
                    fmt::format("it served a stale region: one that was registered before {} changed its pages", name));
            if (held != nullptr) nic.release(held);
        }
    }
}

/// A file in memory, and a mapping of all of it.
struct SharedMemory {
    SharedMemory() {
        if (!pages || ::ftruncate(file.get(), size) != 0) throw Skipped("a file in memory cannot be made");
    }

    [[nodiscard]] std::span<std::byte> bytes() const { return {pages.data(), pages.size()}; }
    void punch() const { ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size); }

    static constexpr off_t size = 1 << 18;
    utils::FileDescriptor file{::memfd_create("tenon-check", MFD_CLOEXEC)};
    utils::Mapping pages{size, MAP_SHARED, file.get()};
};

void miss_after_a_hole_is_punched(Standalone& standalone) {
    const SharedMemory shared;
    CacheOnFakeNic nic(standalone);
    const std::size_t first = nic.use(shared.bytes());
    shared.punch();
    require(nic.use(shared.bytes()) > first,
            "it served a stale region: one of shared memory, whose pages had been dropped through its descriptor");
}

void follow_the_host_in_managed_memory(Standalone& standalone) {
    const SharedMemory shared;
    CacheOnFakeNic nic(standalone);
    nic.cache().manage(shared.bytes());
    const std::size_t first = nic.use(shared.bytes());
    nic.cache().invalidate(shared.pages.data(), shared.pages.size());
    shared.punch();
    require(nic.use(shared.bytes()) > first, "it served a stale region: one that had been invalidated");
}

void obey_invalidate(Standalone& standalone) {
    CacheOnFakeNic nic(standalone);
    const std::size_t first = nic.use(nic.range(2, 3));
    require(standalone.component.table().has("invalidate") || nic.live() == 0,
            "it has no invalidate, but kept a region after its last release");
    nic.cache().invalidate(nic.range(3, 1).data() + 7, 1);
    require(nic.use(nic.range(2, 3)) > first, "it served a stale region: one that had been invalidated");
}

void pass_on_a_refusal(Standalone& standalone) {
    CacheOnFakeNic nic(standalone);
    nic.use(nic.range(0, 1));
    nic.refuse_all(true);
    tenon_region* region = nullptr;
    const std::span<std::byte> other = nic.range(40, 1);
    const tenon_status status = nic.cache().acquire(other.data(), other.size(), &region);
    require(status == TENON_NO_MEMORY,
            fmt::format("the registrar said TENON_NO_MEMORY, and acquire returned {}", status));
    nic.refuse_all(false);
    nic.use(other);
}

void count_uses(Standalone& standalone) {
    CacheOnFakeNic nic(standalone);
    for (int use = 0; use < 3; ++use) nic.use(nic.range(0, 1));
    const tenon_rcache_counters counts = nic.cache().counters();
    require(counts.hits + counts.misses == (standalone.component.table().has("counters") ? 3 : 0),
            fmt::format("three uses were counted as {} hits and {} misses", counts.hits, counts.misses));
}

std::string serve_a_transport(InJob& job) {
    job.require_use();
    const auto registers = [](const auto& one) {
        return one->reaches_memory() && !one->declares(TENON_TRANSPORT_FREE_REGISTRATION);
    };
    if (std::ranges::none_of(job_of(job.runtime.world()).endpoints().transports(), registers))
        throw Skipped("the job's transport registers nothing. Name one that does, with --mca transport");
    return check_memory_that_is_mapped_anew(job.runtime.world());
}

}  // namespace

Cases rcache_cases() {
    const char* const is_fresh = "rcache.h, acquire: gives a region that covers the range as it is mapped now";
    return {
        {"covers_and_keeps", "rcache.h, acquire: the region covers the range, and stays valid until its release",
         cover_and_keep<1>},
        {"many_threads", "rcache.h, acquire and release: any thread, concurrently", cover_and_keep<4>},
        {"never_stale", is_fresh, miss_after_a_change},
        {"shared_memory", is_fresh, miss_after_a_hole_is_punched},
        {"managed_memory",
         "rcache.h, manage: the host calls invalidate for any pages there that change",
         follow_the_host_in_managed_memory,
         {"manage"}},
        {"invalidates",
         "rcache.h, invalidate: no later acquire returns an older region; if it is absent, the cache keeps nothing",
         obey_invalidate,
         {"invalidate"}},
        {"card_that_is_full", "rcache.h, acquire: returns TENON_OK, or the registrar's status", pass_on_a_refusal},
        {"counts",
         "rcache.h, counters: each use is a hit or a miss; if it is absent, all counts are 0",
         count_uses,
         {"counters"}},
        {"in_a_job", is_fresh, serve_a_transport},
    };
}

}  // namespace tenon::check
