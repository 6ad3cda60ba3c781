// The cases of a registration cache's `invalidate`. BareCache fails the case if it gets an invalidated region.
#include "tools/check/cases/bare_cache.hpp"

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

/// Invalidates ranges that overlap three regions in every way, some by a single byte.
void invalidate_each_part(CachePass& pass, bool are_in_use) {
    const std::size_t page = utils::page_size();
    for (const std::size_t size : {3 * page, std::size_t{100}, 700 * page + 1}) {
        const std::size_t stride = utils::round_up(size, page) + 2 * page;
        const Pages pages(3 * stride / page + 2);
        const std::size_t start = size == 3 * page ? page : page + 50;
        const std::size_t end = start + 2 * stride + size;
        const auto between = [&](std::size_t from, std::size_t to) { return pages.all().subspan(from, to - from); };
        const Memory to_the_top(pages.all().data(), PTRDIFF_MAX);
        BareCache cache(pass, pages.all());
        for (const Memory range :
             {between(start + 7, start + 8), between(start, start + size), between(start, start + 1),
              between(start + size - 1, start + size), between(0, start + 1), between(end - 1, end + 1),
              between(start + size - 1, start + stride + 1), between(start + size, end), between(start, start),
              pages.all(), to_the_top}) {
            pass.trying(fmt::format("to invalidate {} bytes, from byte {} of the first of 3 regions of {}",
                                    range.size(), range.data() - &pages.all()[start], size));
            std::vector<BareCache::Use> uses;
            for (const std::size_t index : {0U, 2U, 1U}) {
                const Memory buffer = pages.all().subspan(start + index * stride, size);
                const BareCache::Use use = cache.acquire(buffer);
                are_in_use ? uses.push_back(use) : cache.release(use);
            }
            cache.invalidate(range);
            for (int round = 0; round < 2; ++round) {
                for (const std::size_t index : {1U, 0U, 2U}) {
                    const Memory buffer = pages.all().subspan(start + index * stride, size);
                    for (const Memory part : {buffer, buffer.last(1), buffer.first(1)}) cache.use(part);
                }
                for (; !uses.empty(); uses.pop_back()) cache.release(uses.back());
            }
            cache.check_at_rest();
            cache.invalidate(pages.all());
        }
    }
}

void obey_invalidate(CachePass& pass) {
    invalidate_each_part(pass, false);

    // A generation number that is too narrow comes round to the region's own.
    const Pages pages(1024);
    BareCache cache(pass, pages.all());
    for (const int count : {256, pass.scope.by_depth(1024, 65536, 1 << 24)}) {
        pass.trying(fmt::format("{} calls of invalidate between two uses", count));
        cache.use(pages.range(0));
        for (int call = 0; call < count; ++call) cache.invalidate(pages.range(0));
        cache.use(pages.range(0));
    }
}

// One thread invalidates while the other is inside the registrar. That one waits only briefly, since the cache may
// hold a lock.
void obey_invalidate_in_use(CachePass& pass) {
    invalidate_each_part(pass, true);

    pass.trying("invalidate while another thread registers the range");
    const Pages pages(1);
    std::atomic<bool> is_registered = true;
    std::atomic<std::uint64_t> last = 0;
    BareCache cache(pass, pages.all(), [&] {
        if (FakeNic::last_serial() != last && !is_registered.exchange(true)) std::this_thread::sleep_for(3ms);
    });
    for (int round = 0; round < pass.scope.by_depth(3, 30, 300); ++round) {
        cache.invalidate(pages.all());
        last = FakeNic::last_serial();
        is_registered = false;
        std::jthread user([&] {
            cache.use(pages.all());
            is_registered = true;
        });
        comes_true([&] { return is_registered.load(); });
        cache.invalidate(pages.all());
        if (round % 2 != 0) cache.use(pages.all());
        user.join();
        cache.use(pages.all());
    }
}

}  // namespace

Cases invalidation_cases() {
    const char* const obeys =
        "rcache.h, invalidate: no later acquire returns an older region; if it is absent, the cache keeps nothing";
    return {
        {"invalidates", obeys, on_any_memory<obey_invalidate>, {"invalidate"}},
        {"invalidates_in_use", obeys, on_any_memory<obey_invalidate_in_use>, {"invalidate"}},
    };
}

}  // namespace tenon::check::bare
