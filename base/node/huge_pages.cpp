#include "base/node/huge_pages.hpp"

#include "base/node/touched_pages.hpp"
#include "utils/pages.hpp"
#include "utils/quiet_thread.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

namespace tenon::base {
namespace {

constexpr int collapse_advice = 25;         // MADV_COLLAPSE, of Linux 6.1
constexpr std::uint8_t collapse_tries = 4;  // a pinned page fails every time

}  // namespace

std::span<std::byte> huge_pages_in(std::span<std::byte> range) {
    const std::size_t lead = std::min(range.size(), -reinterpret_cast<std::uintptr_t>(range.data()) % utils::huge_page);
    return range.subspan(lead, utils::round_down(range.size() - lead, utils::huge_page));
}

// MADV_COLLAPSE needs one populated small page in each huge page, and fills in the rest. A failure means that the
// kernel is too old or has no more huge pages.
void populate_huge_pages(std::span<std::byte> range) {
    const std::span<std::byte> pages = huge_pages_in(range);
    for (std::size_t at = 0; at < pages.size(); at += utils::huge_page) {
        if (::madvise(&pages[at], utils::page_size(), populate_write) != 0 ||
            ::madvise(&pages[at], utils::huge_page, collapse_advice) != 0)
            return;
    }
}

HugePageCollapser::~HugePageCollapser() {
    {
        const std::scoped_lock lock(mutex_);
        is_stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();
}

void HugePageCollapser::add(std::span<std::byte> block) {
    const std::span<std::byte> pages = huge_pages_in(block);
    const std::scoped_lock lock(mutex_);
    try {
        if (!thread_.joinable()) thread_ = utils::quiet_thread("tenon-pages", [this] { run(); });
    } catch (const std::runtime_error&) {
        return;  // the block works with small pages too
    }
    blocks_[pages.data()].assign(pages.size() / utils::huge_page, collapse_tries);
    changed_.notify_one();
}

void HugePageCollapser::remove(std::span<std::byte> block) {
    const std::scoped_lock lock(mutex_);
    blocks_.erase(huge_pages_in(block).data());
}

// The blocks are searched only if the file has grown or shrunk, or the blocks are new. That takes at most a twentieth
// of the time. The short waits between pages let other threads take the lock.
void HugePageCollapser::run() {
    using Clock = std::chrono::steady_clock;
    constexpr Clock::duration shortest_period = std::chrono::milliseconds(100);
    const auto is_stopping = [this] { return is_stopping_; };
    Lock lock(mutex_);
    blkcnt_t searched_at = -1;
    for (Clock::duration period = shortest_period; !changed_.wait_for(lock, period, is_stopping);) {
        struct stat status{};
        if (blocks_.empty()) {
            changed_.wait(lock, [this] { return is_stopping_ || !blocks_.empty(); });
            searched_at = -1;
        } else if (::fstat(file_, &status) == 0 && std::exchange(searched_at, status.st_blocks) != status.st_blocks) {
            const Clock::time_point start = Clock::now();
            const std::vector<std::byte*> full = find_full_pages(lock);
            period = std::max(shortest_period, 20 * (Clock::now() - start));
            for (std::byte* page : full) {
                if (changed_.wait_for(lock, std::chrono::microseconds(50), is_stopping)) return;
                if (!collapse(page)) searched_at = -1;
            }
        }
    }
}

// Returns the huge pages that are still made of small pages, all of them touched.
std::vector<std::byte*> HugePageCollapser::find_full_pages(Lock& lock) const {
    const auto blocks = blocks_;
    lock.unlock();
    std::vector<std::byte*> full;
    for (const auto& [start, tries] : blocks) {
        const auto visit = [&](std::size_t offset, std::size_t size) {
            const std::size_t end = (offset + size) / utils::huge_page;
            for (std::size_t index = (offset + utils::huge_page - 1) / utils::huge_page; index < end; ++index) {
                if (tries[index] != 0) full.push_back(start + index * utils::huge_page);
            }
        };
        for_each_touched_in_file(file_, offset_ + static_cast<std::size_t>(start - mapping_),
                                 tries.size() * utils::huge_page, visit);
    }
    lock.lock();
    return full;
}

// Returns false if it is worth another try, as when a page was in use by the kernel, or no huge page was free.
bool HugePageCollapser::collapse(std::byte* huge_page) {
    auto block = blocks_.upper_bound(huge_page);
    if (block == blocks_.begin()) return true;
    auto& [start, tries] = *--block;
    const std::size_t index = static_cast<std::size_t>(huge_page - start) / utils::huge_page;
    if (index >= tries.size() || tries[index] == 0) return true;  // its block has been freed
    const bool is_busy = ::madvise(huge_page, utils::huge_page, collapse_advice) != 0 && errno != EINVAL;
    if (is_busy && --tries[index] != 0) return false;
    tries[index] = 0;
    if (std::ranges::count(tries, 0) == std::ssize(tries)) blocks_.erase(block);
    return true;
}

}  // namespace tenon::base
