// The cases in which memory changes under a registration cache. BareCache fails the case if it gets a stale region.
#include "tools/check/cases/bare_cache.hpp"
#include "utils/file_descriptor.hpp"

#include <fcntl.h>

#include <random>

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

void discard(Memory pages) { ::madvise(pages.data(), pages.size(), MADV_DONTNEED); }

/// A way to give private memory other pages.
struct Replacement {
    const char* name;
    void (*replace)(Memory);
};

constexpr std::array replacements = {
    Replacement{"mmap with MAP_FIXED", map_anew},
    Replacement{"madvise with MADV_DONTNEED", discard},
    Replacement{"munmap and mmap",
                [](Memory pages) {
                    ::munmap(pages.data(), pages.size());
                    map_anew(pages);
                }},
    Replacement{"mremap of other pages to there",
                [](Memory pages) {
                    utils::Mapping other(pages.size(), MAP_PRIVATE | MAP_ANONYMOUS);
                    if (::mremap(other.data(), pages.size(), pages.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
                                 pages.data()) == MAP_FAILED)
                        return map_anew(pages);
                    other.release();
                }},
    Replacement{"mremap to elsewhere, and mmap",
                [](Memory pages) {
                    const utils::Mapping other(pages.size(), MAP_PRIVATE | MAP_ANONYMOUS);
                    ::mremap(pages.data(), pages.size(), pages.size(), MREMAP_MAYMOVE | MREMAP_FIXED, other.data());
                    map_anew(pages);
                }},
};

void change(BareCache& cache, Memory pages, const Replacement& how) {
    cache.change(pages, how.name, [&] { how.replace(pages); });
}

/// Changes each part of a buffer in turn. So the cache must also watch again the pages that have replaced others.
void change_each_part(CachePass& pass, const Replacement& how, std::size_t count, bool is_in_use) {
    pass.trying(
        fmt::format("{} in a buffer of {} pages that is {}", how.name, count, is_in_use ? "in use" : "not in use"));
    const Pages pages(count + 2);
    BareCache cache(pass, pages.all());
    const Memory whole = pages.range(1, count);
    for (const Memory buffer :
         {whole, whole.subspan(utils::page_size() - 1).first(whole.size() - utils::page_size() + 1),
          whole.first(whole.size() - utils::page_size() + 1)}) {
        for (const Memory changed : {pages.range(1 + count / 2), pages.range(1), pages.range(count), whole,
                                     pages.range(0, 2), pages.range(count, 2), pages.all()}) {
            // The next request is the same as the last, or it is for a byte that the change may have spared.
            for (const Memory next : {buffer, buffer.first(1), buffer.last(1)}) {
                buffer.front() = buffer.back() = changed.front() = std::byte{1};
                cache.use(buffer);
                const BareCache::Use use = cache.acquire(buffer);
                if (!is_in_use) cache.release(use);
                change(cache, changed, how);
                for (const Memory part : {next, buffer}) cache.use(part);
                if (is_in_use) cache.release(use);
                cache.use(buffer);
            }
        }
    }
}

// The change that matters comes first, last or in the middle of more than a queue of events is likely to hold.
void change_much(CachePass& pass, std::size_t count) {
    pass.trying(fmt::format("{} changes between two calls", count));
    const Pages pages(64);
    BareCache cache(pass, pages.all());
    for (std::size_t page = 0; page < 64; page += 2) cache.use(pages.range(page));
    for (std::size_t index = 0; index < count; ++index) {
        const std::size_t page = index == 0 ? 0 : index == count / 2 ? 2 : index == count - 1 ? 4 : 6 + index % 20 * 2;
        change(cache, pages.range(page), replacements[1]);
    }
    for (std::size_t page = 0; page < 64; page += 2) cache.use(pages.range(page));
    change(cache, pages.all(), replacements[0]);
    for (std::size_t page = 0; page < 64; page += 2) cache.use(pages.range(page));
}

// The C library unmaps a block this large, and does not call its public munmap for that.
void free_a_block(CachePass& pass) {
    pass.trying("a block that is freed and allocated again");
    constexpr std::size_t size = std::size_t{40} << 20;
    BareCache cache(pass, {});
    for (int round = 0; round < 3; ++round) {
        auto block = std::make_unique_for_overwrite<std::byte[]>(size);
        const std::uintptr_t middle = reinterpret_cast<std::uintptr_t>(block.get()) + size / 2;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is still needed when the block is gone
        const Memory pages(reinterpret_cast<std::byte*>(utils::round_down(middle, utils::page_size())),
                           utils::page_size());
        cache.use(pages);
        const std::uint64_t last = FakeNic::last_serial();
        block.reset();
        if (::msync(pages.data(), pages.size(), MS_ASYNC) == 0) return;  // another allocator has kept the pages
        cache.note_change(pages, "free", last);
    }
}

void change_under_two_caches(CachePass& pass) {
    pass.trying("changes under two caches");
    const Pages pages(2);
    BareCache first(pass, pages.all());
    for (const Replacement& how : replacements) {
        {
            BareCache second(pass, pages.all());
            for (BareCache* cache : {&first, &second}) cache->use(pages.all());
            second.change(pages.all(), how.name, [&] { change(first, pages.all(), how); });
            for (BareCache* cache : {&second, &first}) cache->use(pages.all());
        }
        change(first, pages.all(), how);
        first.use(pages.all());
    }
}

void miss_after_a_change(CachePass& pass) {
    const Scope& scope = pass.scope;
    for (const std::size_t count : {1U, 4U, 600U, 16400U}) {
        if (count != 4 && scope.depth == Depth::quick) continue;
        for (const Replacement& how : replacements) {
            for (const bool is_in_use : {false, true}) change_each_part(pass, how, count, is_in_use);
        }
    }
    for (const std::size_t count : {3U, 70U, scope.by_depth(71U, 1100U, 1100U), scope.by_depth(72U, 9000U, 70'000U)})
        change_much(pass, count);
    free_a_block(pass);
    change_under_two_caches(pass);
}

// The threads' buffers adjoin, so the cache may merge them. The registrar frees memory, as real ones do.
void change_from_many_threads(CachePass& pass) {
    constexpr int threads = 3;
    for (const bool is_registrar_busy : {false, true}) {
        pass.trying(fmt::format("threads that change their buffers{}",
                                is_registrar_busy ? ", on a registrar that frees memory" : ""));
        const Pages pages(4 * threads + 1024);
        const Memory freed = pages.range(4 * threads + 1023);
        BareCache cache(pass, pages.all(), [&] {
            if (is_registrar_busy) discard(freed);
        });
        cache.use(freed);
        const TimeBudget budget(pass.scope, 2s);
        on_new_threads(threads, [&](int thread) {
            std::mt19937 random(static_cast<unsigned>(thread));
            const std::size_t first = 4 * static_cast<std::size_t>(thread);
            for (int round = 0; round < 10 || !budget.is_spent(); ++round) {
                cache.use(pages.range(first, 4));
                const Memory page = pages.range(first + random() % 4);
                change(cache, page, replacements.at(random() % 2));
                cache.use(page);
                if (round % 4 == 0) cache.use(pages.range(first + 2, 4));
            }
        });
    }
}

/// A file in memory, mapped over private pages. Its pages are replaced with no call that names their address.
class FileMapping {
public:
    FileMapping(Memory pages, int sharing) : pages_(pages) {
        if (::ftruncate(file_.get(), size()) != 0 || ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                                                            sharing | MAP_FIXED, file_.get(), 0) == MAP_FAILED)
            throw Skipped("a file in memory cannot be made");
    }

    void punch(Memory part) const {
        ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, part.data() - pages_.data(),
                    std::ssize(part));
    }
    void punch(BareCache& cache, Memory part) const {
        cache.change(part, "a hole punched through the file's descriptor", [&] { punch(part); });
    }
    void truncate(BareCache& cache) const {
        cache.change(pages_, "the truncation of the file", [&] {
            for (const off_t length : {off_t{0}, size()}) std::ignore = ::ftruncate(file_.get(), length);
        });
    }

private:
    [[nodiscard]] off_t size() const { return std::ssize(pages_); }

    Memory pages_;
    utils::FileDescriptor file_{::memfd_create("tenon-check", MFD_CLOEXEC)};
};

void miss_after_a_file_changes(CachePass& pass) {
    for (const int sharing : {MAP_SHARED, MAP_PRIVATE}) {
        for (const bool was_private : {false, true}) {
            pass.trying(fmt::format("a {} mapping of a file{}", sharing == MAP_SHARED ? "shared" : "private",
                                    was_private ? ", where the cache has seen other memory" : ""));
            const Pages pages(24);
            BareCache cache(pass, pages.all());
            if (was_private) cache.use(pages.all());
            std::optional<FileMapping> file;
            cache.change(pages.range(8, 8), "mmap with MAP_FIXED", [&] { file.emplace(pages.range(8, 8), sharing); });
            // The last three begin or end in private memory.
            for (const Memory buffer :
                 {pages.range(8, 8), pages.range(9), pages.range(6, 4), pages.range(14, 4), pages.all()}) {
                for (int round = 0; round < 3; ++round) {
                    cache.use(buffer);
                    sharing == MAP_SHARED&& round != 1 ? file->punch(cache, pages.range(8, 8)) : file->truncate(cache);
                    cache.use(buffer);
                }
            }
        }
    }

    pass.trying("anonymous shared memory, which has a second mapping");
    const utils::Mapping shared(4 * utils::page_size(), MAP_SHARED | MAP_ANONYMOUS);
    void* const second = ::mremap(shared.data(), 0, shared.size(), MREMAP_MAYMOVE);
    if (second == MAP_FAILED) return pass.scope.not_covered("anonymous shared memory");
    const Memory buffer(shared.data(), shared.size());
    BareCache cache(pass, buffer);
    cache.use(buffer);
    cache.change(buffer, "MADV_REMOVE through another mapping", [&] { ::madvise(second, buffer.size(), MADV_REMOVE); });
    cache.use(buffer);
    ::munmap(second, shared.size());
}

void follow_the_host_in_managed_memory(CachePass& pass) {
    const Pages pages(1000);
    const FileMapping file(pages.all(), MAP_SHARED);
    BareCache cache(pass, pages.all());
    BareCache other(pass, pages.all());
    for (std::size_t first = 8; first < pass.scope.by_depth(100U, 980U, 980U); first += 12) {
        pass.trying(fmt::format("{} managed ranges of shared memory, and the pages around them", first / 12 + 1));
        const Memory managed = pages.range(first, 8);
        cache.manage(managed);
        for (const Memory changed : {managed, pages.range(first), pages.range(first + 7)}) {
            const BareCache::Use held = cache.acquire(managed);
            if (first % 8 == 0) cache.release(held);
            cache.invalidate(changed);
            file.punch(changed);
            cache.use(changed);
            if (first % 8 != 0) cache.release(held);
            cache.use(managed);
        }
        for (const Memory outside : {pages.range(first - 1), pages.range(first + 8)}) {
            const bool is_before = outside.data() < managed.data();
            const Memory across(managed.data() - (is_before ? 1 : 0), managed.size() + 1);
            for (const Memory buffer : {outside, across, pages.range(first - 8, 20)}) {
                cache.use(buffer);
                file.punch(cache, outside);
                cache.use(buffer);
            }
        }

        other.use(managed);
        cache.invalidate(managed);
        file.punch(other, managed);
        other.use(managed);
    }
}

}  // namespace

Cases staleness_cases() {
    const char* const is_fresh = "rcache.h, acquire: gives a region that covers the range as it is mapped now";
    return {
        {"never_stale", is_fresh, on_own_memory<miss_after_a_change>},
        {"changes_from_threads", is_fresh, on_any_memory<change_from_many_threads>},
        {"shared_memory", is_fresh, on_own_memory<miss_after_a_file_changes>},
        {"managed_memory",
         "rcache.h, manage: the host calls invalidate for any pages that change in that range, and for no others",
         on_own_memory<follow_the_host_in_managed_memory>,
         {"manage"}},
    };
}

}  // namespace tenon::check::bare
