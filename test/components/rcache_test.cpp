#include "components/rcache/interval/cache.hpp"
#include "test/support/expectations.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <list>
#include <random>

namespace tenon::interval {
namespace {

/// The registrar is a fake that gives each registration a serial number, and keeps the set of the live ones.
class IntervalCache : public testing::Test {
protected:
    static constexpr std::size_t page_count = 64;

    void SetUp() override {
        try {
            monitor = std::make_unique<Monitor>();
        } catch (const std::runtime_error& error) {
            GTEST_SKIP() << error.what();
        }
    }

    void TearDown() override {
        cache.reset();
        EXPECT_THAT(live, testing::IsEmpty());
    }

    void open(const Cache::Options& options = {}) { cache.emplace(registrar, options, std::move(monitor)); }

    [[nodiscard]] std::byte* page(std::size_t index) const { return memory.data() + index * utils::page_size(); }
    static std::size_t bytes(std::size_t pages) { return pages * utils::page_size(); }
    static std::size_t serial_of(const tenon_region* region) { return region->key_size; }

    std::size_t use(std::size_t first, std::size_t pages = 1) {
        tenon_region* const region = cache->acquire(page(first), bytes(pages));
        const std::size_t serial = serial_of(region);
        EXPECT_TRUE(region->address <= page(first) &&
                    static_cast<std::byte*>(region->address) + region->size >= page(first + pages));
        cache->release(region);
        return serial;
    }

    std::size_t use(const utils::Mapping& whole) {
        tenon_region* const region = cache->acquire(whole.data(), whole.size());
        const std::size_t serial = serial_of(region);
        cache->release(region);
        return serial;
    }

    void map_anew(std::size_t first, std::size_t pages = 1) const {
        EXPECT_EQ(
            ::mmap(page(first), bytes(pages), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
            page(first));
    }

    tenon_rcache_counters counts() { return cache->counters(); }

    const utils::Mapping memory{bytes(page_count), MAP_PRIVATE | MAP_ANONYMOUS};
    std::unique_ptr<Monitor> monitor;
    std::set<std::size_t> live;  // under the cache's lock
    std::atomic<std::size_t> made = 0;
    std::size_t most_live = SIZE_MAX;
    const tenon_registrar registrar = {this,
                                       [](void* erased, tenon_region* region) -> tenon_status {
                                           auto& self = *static_cast<IntervalCache*>(erased);
                                           if (self.live.size() >= self.most_live) return TENON_NO_MEMORY;
                                           self.live.insert(region->key_size = ++self.made);
                                           return TENON_OK;
                                       },
                                       [](void* erased, tenon_region* region) {
                                           EXPECT_EQ(static_cast<IntervalCache*>(erased)->live.erase(serial_of(region)),
                                                     1);
                                       }};
    std::optional<Cache> cache;
};

/// A brute-force model of the cache's policy: a list with the least recently used region in front.
struct Model {
    struct Region {
        std::size_t begin;
        std::size_t end;
        std::size_t serial;
    };

    std::size_t acquire(std::size_t begin, std::size_t end) {
        const auto hit =
            std::ranges::find_if(kept, [&](const Region& one) { return one.begin <= begin && end <= one.end; });
        if (hit != kept.end()) {
            kept.splice(kept.end(), kept, hit);
            ++counts.hits;
            return *in_use.insert(hit->serial);
        }
        Region made{begin, end, ++counts.misses};
        for (const Region& one : kept) {
            if (one.begin < end && begin < one.end)
                made = {std::min(made.begin, one.begin), std::max(made.end, one.end), made.serial};
        }
        if (made.end - made.begin > most_pages) made = {begin, end, made.serial};
        drop(made.begin, made.end);
        const auto is_full = [&] {
            std::size_t pages = made.end - made.begin;
            for (const Region& one : kept) pages += one.end - one.begin;
            return kept.size() >= most_regions || pages > most_pages;
        };
        for (auto next = kept.begin(); next != kept.end() && is_full();) {
            counts.evictions += in_use.contains(next->serial) ? 0U : 1U;
            next = in_use.contains(next->serial) ? std::next(next) : kept.erase(next);
        }
        if (!is_full()) kept.push_back(made);
        return *in_use.insert(made.serial);
    }

    std::size_t drop(std::size_t begin, std::size_t end) {
        return kept.remove_if([&](const Region& one) { return one.begin < end && begin < one.end; });
    }

    static constexpr std::size_t most_regions = 7;
    static constexpr std::size_t most_pages = 24;
    std::list<Region> kept;
    std::multiset<std::size_t> in_use;
    tenon_rcache_counters counts{};
};

TEST_F(IntervalCache, ItMatchesABruteForceModelUnderRandomOperations) {
    open({.most_bytes = bytes(Model::most_pages), .most_regions = Model::most_regions});
    Model model;
    std::mt19937 random(11);
    std::vector<tenon_region*> held;
    const auto acquire = [&](std::size_t first, std::size_t pages) {
        held.push_back(cache->acquire(page(first), bytes(pages)));
        EXPECT_EQ(serial_of(held.back()), model.acquire(first, first + pages));
    };
    for (int step = 0; step < 20'000 && !HasFailure(); ++step) {
        const std::size_t pages = 1 + random() % 4;
        const std::size_t first = random() % (page_count - pages);
        const auto kind = random() % 16;
        if (kind == 0) map_anew(first, pages);
        if (kind == 1) ::madvise(page(first), bytes(pages), MADV_DONTNEED);
        if (kind == 2) cache->invalidate(page(first) + 5, bytes(pages) - 5);
        if (kind <= 2) model.counts.invalidations += model.drop(first, first + pages);
        acquire(random() % 2 == 0 ? first : random() % 8, pages);
        for (const std::size_t left = random() % 8; held.size() > left; held.pop_back()) {
            std::swap(held.back(), held[random() % held.size()]);
            model.in_use.erase(model.in_use.find(serial_of(held.back())));
            cache->release(held.back());
        }
        std::set<std::size_t> expected(model.in_use.begin(), model.in_use.end());
        for (const Model::Region& one : model.kept) expected.insert(one.serial);
        EXPECT_EQ(live, expected) << "at step " << step;
    }
    for (tenon_region* region : held) cache->release(region);
    const auto figures = [](const tenon_rcache_counters& all) {
        return std::array{all.hits, all.misses, all.evictions, all.invalidations};
    };
    EXPECT_EQ(figures(counts()), figures(model.counts));
    EXPECT_THAT(figures(counts()), testing::Each(testing::Gt(500)));
}

TEST_F(IntervalCache, UnmappingAndMovingInvalidateAndAWatchedMappingStaysWhole) {
    open();
    const std::size_t first = use(3);
    ::munmap(page(3), bytes(1));
    map_anew(3);
    const std::size_t second = use(3);
    EXPECT_NE(second, first);

    const std::size_t moved = use(20);
    EXPECT_EQ(::mremap(page(18), bytes(5), bytes(5), MREMAP_MAYMOVE | MREMAP_FIXED, page(40)), page(40));
    map_anew(18, 5);
    EXPECT_NE(use(20), moved);
    EXPECT_EQ(use(3), second);
}

TEST_F(IntervalCache, ARegionThatIsPartlyUnmappedLeavesAndItsUsersFinish) {
    open();
    tenon_region* const held = cache->acquire(page(0), bytes(4));
    map_anew(3);
    EXPECT_NE(use(0), serial_of(held));
    EXPECT_TRUE(live.contains(serial_of(held)));
    cache->release(held);
    EXPECT_EQ(live.size(), 1);
}

TEST_F(IntervalCache, ARegistrationThatFailsEvictsTheOldestUntilNoneIsLeft) {
    most_live = 2;
    open();
    const std::array serials = {use(0), use(2), use(0), use(4)};
    EXPECT_THAT(live, testing::ElementsAre(serials[0], serials[3]));
    const std::array held = {cache->acquire(page(0), 1), cache->acquire(page(4), 1)};
    EXPECT_THROW(use(6), mca::HostFailure);
    for (tenon_region* region : held) cache->release(region);
}

TEST_F(IntervalCache, ConsecutivePiecesThatSharePagesAreEachRegisteredOnce) {
    open();
    for (std::size_t piece = 0; piece < 60; ++piece) {
        tenon_region* const region = cache->acquire(page(piece % 30 * 2) + 16, bytes(2));
        EXPECT_EQ(region->size, bytes(2));
        cache->release(region);
    }
    EXPECT_EQ(made, 30);
}

TEST_F(IntervalCache, AnAddressThatAnotherThreadIsStillUnmappingIsNotServed) {
    open();
    const auto churn = [this] {
        for (int round = 0; round < 2000; ++round) {
            const utils::Mapping buffer(bytes(16), MAP_PRIVATE | MAP_ANONYMOUS);
            const std::size_t older = made;
            tenon_region* const region = cache->acquire(buffer.data(), buffer.size());
            EXPECT_GT(serial_of(region), older);
            cache->release(region);
        }
    };
    const std::jthread other(churn);
    churn();
}

TEST_F(IntervalCache, MoreEventsThanItsRingHoldsLoseNone) {
    open();
    const std::size_t before = use(9);
    for (int i = 0; i < 1000; ++i) ::madvise(page(0), bytes(1), MADV_DONTNEED);
    ::madvise(page(9), bytes(1), MADV_DONTNEED);
    EXPECT_NE(use(9), before);
}

TEST_F(IntervalCache, MemoryThatCannotBeWatchedIsNotKept) {
    open();
    static const std::array<char, 3> in_a_file = {'a'};
    cache->release(cache->acquire(const_cast<char*>(in_a_file.data()), in_a_file.size()));
    EXPECT_THAT(live, testing::IsEmpty());
}

TEST_F(IntervalCache, SharedMemoryAndPrivateCopiesOfItAreNotKept) {
    open();
    const utils::FileDescriptor file(::memfd_create("shared", MFD_CLOEXEC));
    ASSERT_EQ(::ftruncate(file.get(), static_cast<off_t>(bytes(4))), 0);
    use({bytes(4), MAP_SHARED, file.get()});
    EXPECT_THAT(live, testing::IsEmpty());
    use({bytes(4), MAP_PRIVATE, file.get()});
    EXPECT_THAT(live, testing::IsEmpty());
    use({bytes(4), MAP_SHARED | MAP_ANONYMOUS});
    EXPECT_THAT(live, testing::IsEmpty());

    use(0, 8);
    ASSERT_EQ(::mmap(page(2), bytes(4), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(), 0), page(2));
    use(3);
    use(0, 8);
    EXPECT_THAT(live, testing::IsEmpty());
}

TEST_F(IntervalCache, MemoryThatTheHostManagesIsKeptUntilItIsInvalidatedEvenWithNoMonitor) {
    monitor.reset();
    open();
    const utils::Mapping shared(bytes(4), MAP_SHARED | MAP_ANONYMOUS);
    cache->manage(shared.data(), shared.size());
    const std::size_t first = use(shared);
    EXPECT_EQ(use(shared), first);
    cache->invalidate(shared.data(), 1);
    EXPECT_NE(use(shared), first);
    EXPECT_NE(use(0), use(0));
}

// The test maps the address again as soon as that is free, which may be before the munmap's event has been read.
TEST_F(IntervalCache, TheFirstMunmapOfAThreadThatNeverCommunicatesIsSeenInTime) {
    for (int round = 0; round < 300 && !HasFailure(); ++round) {
        cache.emplace(registrar, Cache::Options{}, std::make_unique<Monitor>());
        const std::size_t before = use(8, 4);
        const std::jthread unmapper([this] { ::munmap(page(8), bytes(4)); });
        while (::msync(page(8), bytes(4), MS_ASYNC) == 0) {
        }
        map_anew(8, 4);
        EXPECT_NE(use(8, 4), before) << "in round " << round;
    }
}

// Random quarters of a reserved range get random protections, and the accessible ones are registered in between.
// A shared page lies on each side. Between two private neighbours, the pieces could merge with one each, and Linux
// would then refuse the mremap with or without the cache.
TEST_F(IntervalCache, AfterAnyOrderOfMprotectAndSendAMappingCanStillGrowByMremap) {
    open();
    std::mt19937 random(5);
    for (int round = 0; round < 200 && !HasFailure(); ++round) {
        auto* const guard =
            static_cast<std::byte*>(::mmap(nullptr, bytes(18), PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
        std::byte* const start = guard + bytes(1);
        ASSERT_EQ(::mmap(start, bytes(16), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), start);
        for (int step = 0; step < 6; ++step) {
            std::byte* const piece = start + bytes(4 * (random() % 4));
            const int access = std::array{PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE}.at(random() % 3);
            ::mprotect(piece, bytes(4), access);
            if (access != PROT_NONE) cache->release(cache->acquire(piece, bytes(4)));
        }
        ::mprotect(start, bytes(16), PROT_READ | PROT_WRITE);
        void* const grown = ::mremap(start, bytes(16), bytes(32), MREMAP_MAYMOVE);
        ASSERT_NE(grown, MAP_FAILED) << "in round " << round;
        ::munmap(grown, bytes(32));
        ::munmap(guard, bytes(1));
        ::munmap(guard + bytes(17), bytes(1));
    }
}

TEST_F(IntervalCache, MemoryThatTheProgramsOwnUserfaultfdHasIsLeftToItAndItsNeighboursAreKept) {
    open();
    const utils::FileDescriptor own(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)));
    uffdio_api api{.api = UFFD_API, .features = 0, .ioctls = 0};
    uffdio_register request{.range = {reinterpret_cast<std::uintptr_t>(page(8)), bytes(8)},
                            .mode = UFFDIO_REGISTER_MODE_MISSING,
                            .ioctls = 0};
    if (::ioctl(own.get(), UFFDIO_API, &api) != 0) GTEST_SKIP() << "the kernel is too old";
    ASSERT_EQ(::ioctl(own.get(), UFFDIO_REGISTER, &request), 0);
    EXPECT_NE(use(9), use(9));
    EXPECT_EQ(use(7), use(7));
    EXPECT_EQ(use(16), use(16));
    EXPECT_EQ(::ioctl(own.get(), UFFDIO_UNREGISTER, &request.range), 0);
}

TEST_F(IntervalCache, TwoCachesBothKeepOneMappingAndBothSeeItChange) {
    open();
    std::optional<Cache> other(std::in_place, registrar, Cache::Options{}, std::make_unique<Monitor>());
    const auto use_both = [&] {
        tenon_region* const region = other->acquire(page(1), bytes(1));
        const std::pair serials(serial_of(region), use(1));
        other->release(region);
        return serials;
    };
    const auto first = use_both();
    EXPECT_EQ(use_both(), first);
    map_anew(1);
    const auto second = use_both();
    EXPECT_NE(second.first, first.first);
    EXPECT_NE(second.second, first.second);

    other.reset();
    EXPECT_EQ(use(1), second.second);
    map_anew(1);
    EXPECT_NE(use(1), second.second);
}

TEST_F(IntervalCache, NoRegionOutlivesAFork) {
    open();
    const std::size_t before = use(0);
    const pid_t child = ::fork();
    if (child == 0) ::_exit(0);
    ::waitpid(child, nullptr, 0);
    EXPECT_NE(use(0), before);
}

TEST_F(IntervalCache, AChildOfForkDoesNotHoldUpItsParentsMunmap) {
    open();
    use(0);
    const pid_t child = ::fork();
    if (child == 0) {
        ::sleep(60);
        ::_exit(0);
    }
    cache.reset();
    map_anew(0);
    EXPECT_EQ(::waitpid(child, nullptr, WNOHANG), 0);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
}

// Each thread remaps or discards a page of its own, while all threads also acquire a shared set of pages.
TEST_F(IntervalCache, NoThreadEverGetsARegionFromBeforeItsOwnChange) {
    open({.most_regions = 12});
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (std::size_t own = 0; own < 4; ++own) {
        threads.emplace_back([this, own] {
            std::mt19937 random(static_cast<unsigned>(own));
            for (int round = 0; round < 500; ++round) {
                for (int i = 0; i < 20; ++i) use(4 + random() % 24, 1 + random() % 2);
                const std::size_t before = use(own);
                round % 2 == 0 ? map_anew(own) : static_cast<void>(::madvise(page(own), bytes(1), MADV_DONTNEED));
                EXPECT_GT(use(own), before);
            }
        });
    }
}

}  // namespace
}  // namespace tenon::interval
