#include "base/rma/heap.hpp"

#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

namespace tenon::base {
namespace {

// Under a tight `ulimit -v`, libraries and threads have taken much of it already. Some of the rest is left for those
// that follow, and a heap needs half as much again for its spare part.
std::size_t address_space_for_heaps() {
    rlimit limit{};
    std::size_t mapped_pages = 0;
    if (::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
    std::ifstream("/proc/self/statm") >> mapped_pages;
    const std::size_t left = limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, mapped_pages * utils::page_size());
    return (left - std::min(left / 3 * 2, std::size_t{512} << 20)) / 3 * 2;
}

}  // namespace

Heap::Heap(framework::Transport* provider, std::size_t limit, std::size_t spare)
    : provider_(provider), limit_(limit), free_(limit + spare) {
    const std::size_t size = limit + spare;
    if (provider != nullptr) {
        bytes_ = {provider->reserve(size), size};
        return;
    }
    private_memory_ = utils::Mapping::aligned(size, MAP_PRIVATE | MAP_ANONYMOUS);
    if (!private_memory_) {
        throw OutOfMemory(fmt::format("cannot reserve {} of address space for symmetric memory: {}. Lower memory_limit",
                                      utils::describe_size(size), utils::errno_text()));
    }
    ::madvise(private_memory_.data(), size, MADV_DONTFORK);
    bytes_ = {private_memory_.data(), size};
}

std::size_t Heap::used() const {
    const std::scoped_lock lock(mutex_);
    return used_;
}

std::optional<std::size_t> Heap::take(std::size_t size, std::size_t alignment, std::size_t lowest) {
    const std::scoped_lock lock(mutex_);
    const std::optional<std::size_t> offset = free_.take(size, alignment, lowest);
    if (!offset || lowest >= limit_) return offset;
    if (*offset + size > limit_) {
        free_.give_back(*offset, size);
        return std::nullopt;
    }
    used_ += size;
    return offset;
}

void Heap::commit(std::size_t offset, std::size_t size) {
    if (provider_ != nullptr) provider_->commit(utils::pages_around(&bytes_[offset], size));
}

void Heap::give_back(std::size_t offset, std::size_t size, bool was_committed) {
    if (was_committed && listener_) listener_(bytes_.subspan(offset, size));
    const std::scoped_lock lock(mutex_);
    const FreeRanges::Range free = free_.give_back(offset, size);
    if (offset < limit_) used_ -= size;

    // Pages that have become wholly free go back to the system. Bytes that share a page with another block are zeroed.
    const std::size_t page = utils::page_size();
    const std::size_t end = offset + size;
    const std::size_t first = std::max(utils::round_down(offset, page), utils::round_up(free.begin, page));
    const std::size_t last = std::min(utils::round_up(end, page), utils::round_down(free.end, page));
    const auto zero = [&](std::size_t from, std::size_t to) {
        if (was_committed && from < to) std::ranges::fill(bytes_.subspan(from, to - from), std::byte{0});
    };
    if (first >= last) {
        zero(offset, end);
        return;
    }
    zero(offset, first);
    zero(last, end);
    if (provider_ != nullptr) {
        provider_->decommit(bytes_.subspan(first, last - first));
    } else {
        ::madvise(&bytes_[first], last - first, MADV_DONTNEED);
    }
}

std::size_t default_heap_size(int local_ranks) {
    const std::size_t memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * utils::page_size();
    std::size_t for_node = 2 * memory;  // every rank maps the heaps of all
    for (const auto resource : {RLIMIT_AS, RLIMIT_FSIZE}) {
        rlimit limit{};
        if (::getrlimit(resource, &limit) == 0) for_node = std::min<std::size_t>(for_node, limit.rlim_cur / 2);
    }
    for_node = std::min(for_node, address_space_for_heaps());
    constexpr std::size_t step = utils::huge_page;
    return std::max(step, utils::round_down(for_node / static_cast<std::size_t>(local_ranks), step));
}

}  // namespace tenon::base
