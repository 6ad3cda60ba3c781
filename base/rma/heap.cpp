#include "base/rma/heap.hpp"

#include "base/node/huge_pages.hpp"
#include "base/node/promised_memory.hpp"
#include "base/node/touched_pages.hpp"
#include "base/rma/heap_fork.hpp"
#include "utils/text.hpp"
#include "utils/valgrind.hpp"
#include "utils/zero_pages.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>

namespace tenon::base {
namespace {

// The heaps that fit a limit, of which that field of /proc/self/statm gives the pages in use. Under a tight one,
// libraries and threads have taken much of it already. Some of the rest is left for those that follow, and a heap needs
// half as much again for its spare part.
std::size_t room_for_heaps(decltype(RLIMIT_AS) resource, int field) {
    rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return SIZE_MAX;
    std::ifstream usage("/proc/self/statm");
    std::size_t used_pages = 0;
    for (int read = 0; read <= field; ++read) usage >> used_pages;
    const std::size_t left = limit.rlim_cur - std::min<std::size_t>(limit.rlim_cur, used_pages * utils::page_size());
    return std::min<std::size_t>(limit.rlim_cur / 2, (left - std::min(left / 3 * 2, std::size_t{512} << 20)) / 3 * 2);
}

std::size_t in_huge_pages(std::size_t size) {
    return std::max(utils::huge_page, utils::round_down(size, utils::huge_page));
}

utils::Mapping map_private_heap(std::size_t size) {
    utils::Mapping mapping = utils::Mapping::aligned(size, MAP_PRIVATE | MAP_ANONYMOUS);
    if (mapping) return mapping;
    const std::string why = why_not_mapped();
    throw OutOfMemory(fmt::format("cannot reserve {} of address space for symmetric memory: {}. Lower memory_limit",
                                  utils::describe_size(size), why));
}

}  // namespace

Heap::Heap(framework::Transport* provider, std::size_t limit, std::size_t spare, NodeMemory& node_memory,
           const Options& options)
    : node_memory_(node_memory),
      is_rdma_(options.is_rdma),
      provider_(provider),
      private_memory_(provider == nullptr ? map_private_heap(limit + spare) : utils::Mapping()),
      bytes_(provider == nullptr ? private_memory_.data() : provider->reserve(limit + spare), limit + spare),
      file_offset_(node_memory.offset_of(bytes_.data())),
      limit_(limit),
      free_(limit + spare),
      promised_(std::make_unique<PromisedMemory>(node_memory, options.local_rank, options.local_ranks, bytes_)),
      budget_("/", [this](bool is_exact) {
          if (is_exact) promised_->measure();
          return promised_->at_most();
      }) {
    if (file_offset_ && node_memory.wants_huge_pages())
        collapser_ = std::make_unique<HugePageCollapser>(node_memory.descriptor(), *file_offset_, bytes_.data());
    HeapFork::Method method = HeapFork::Method::copy;
    if (provider == nullptr && !options.may_be_pinned) method = HeapFork::Method::inherit;
    if (file_offset_ && !options.copies_at_fork) method = HeapFork::Method::view;
    fork_ = std::make_unique<HeapFork>(*this, method);
    // When a rank crashes, valgrind searches all its memory. To read the node's heaps would allocate their pages.
    utils::hide_from_valgrind(mapped_heaps());
}

// A child of fork() has neither the collapser's thread nor the memory that holds the promises.
Heap::~Heap() {
    if (!fork_->is_in_child()) {
        utils::stop_hiding_from_valgrind(mapped_heaps());
        return;
    }
    std::ignore = collapser_.release();
    std::ignore = promised_.release();
}

std::span<std::byte> Heap::mapped_heaps() const { return file_offset_ ? node_memory_.area_of(bytes_.data()) : bytes_; }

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

// Private memory is always lazy. Shared memory is not if a network card will pin all its pages anyhow.
void Heap::commit(std::size_t offset, std::size_t size, Use use) {
    const std::span<std::byte> block = bytes_.subspan(offset, size);
    const std::span<std::byte> pages = utils::pages_around(block.data(), size);
    const bool is_large = use == Use::array && size >= large_array_size;
    const bool is_lazy =
        provider_ == nullptr || (is_large && file_offset_ && !is_rdma_ && node_memory_.may_commit_lazily());
    if (provider_ != nullptr && is_lazy) {
        node_memory_.commit_lazily(pages, [&] { provider_->commit(pages); });
    } else if (provider_ != nullptr) {
        provider_->commit(pages);
    }
    utils::show_to_valgrind(block);
    if (is_large && is_lazy && node_memory_.wants_huge_pages()) {
        const std::span<std::byte> huge = huge_pages_in(block);
        ::madvise(huge.data(), huge.size(), MADV_HUGEPAGE);
        if (collapser_) collapser_->add(block);
    }
    if (offset >= limit_) return;
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(offset, Committed{size, use, is_lazy});
    promised_->add(offset, size, is_lazy);
}

// A small block is not worth the search, and reading it takes no memory.
void Heap::find_touched(Block block, const Committed& whole, std::vector<Block>& touched) const {
    const auto append = [&](std::size_t offset, std::size_t size) { touched.push_back({block.offset + offset, size}); };
    if (!whole.is_lazy || whole.size < large_array_size) {
        append(0, block.size);
    } else if (file_offset_) {
        for_each_touched_in_file(node_memory_.descriptor(), *file_offset_ + block.offset, block.size, append);
    } else {
        for_each_touched_in_process(0, reinterpret_cast<std::uintptr_t>(&bytes_[block.offset]), block.size,
                                    PrivatePages::readable, append);
    }
}

void Heap::copy_out(std::byte* target, Block source, const Committed& whole) const {
    const std::span<const std::byte> bytes = bytes_.subspan(source.offset, source.size);
    if (whole.is_lazy && file_offset_) {
        utils::copy_to_zeros(target, bytes, node_memory_.descriptor(),
                             static_cast<off_t>(*file_offset_ + source.offset));
        return;
    }
    std::vector<Block> touched;
    find_touched(source, whole, touched);
    for (const Block& run : touched)
        utils::copy_to_zeros(target + (run.offset - source.offset), bytes_.subspan(run.offset, run.size));
}

void Heap::copy(std::size_t target_offset, Block source) {
    std::unique_lock lock(mutex_);
    const Committed whole = blocks_.at(source.offset);
    lock.unlock();
    copy_out(&bytes_[target_offset], source, whole);
}

void Heap::give_back(std::size_t offset, std::size_t size, bool was_committed) {
    if (was_committed && listener_) listener_(bytes_.subspan(offset, size));
    if (collapser_ && size >= large_array_size) collapser_->remove(bytes_.subspan(offset, size));
    const std::scoped_lock lock(mutex_);
    release_pages({offset, size}, free_.give_back(offset, size), was_committed);
    if (offset < limit_) used_ -= size;
    if (was_committed) forget({offset, size});
}

void Heap::forget(Block part) {
    auto block = blocks_.upper_bound(part.offset);
    if (block == blocks_.begin()) return;
    const auto [offset, whole] = *--block;
    const std::size_t end = offset + whole.size;
    if (part.end() > end) return;
    blocks_.erase(block);
    if (offset < part.offset) blocks_.emplace(offset, Committed{part.offset - offset, whole.use, whole.is_lazy});
    if (part.end() < end) blocks_.emplace(part.end(), Committed{end - part.end(), whole.use, whole.is_lazy});
    promised_->remove(part.size, whole.is_lazy);
}

// Pages that have become wholly free go back to the system. Bytes that share a page with another block are zeroed.
void Heap::release_pages(Block block, FreeRanges::Range free, bool was_committed) {
    const auto [offset, size] = block;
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
    rlimit file_size{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_FSIZE, &file_size);
    // Every rank maps the heaps of all.
    const auto for_node = std::min<std::size_t>({2 * memory, file_size.rlim_cur / 2, room_for_heaps(RLIMIT_AS, 0)});
    return in_huge_pages(for_node / static_cast<std::size_t>(local_ranks));
}

// The limit also counts what the program takes from malloc, however little of the heap it uses.
std::size_t largest_private_heap() { return in_huge_pages(room_for_heaps(RLIMIT_DATA, 5) / 2); }

}  // namespace tenon::base
