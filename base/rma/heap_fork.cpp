#include "base/rma/heap_fork.hpp"

#include "base/node/huge_pages.hpp"
#include "base/node/promised_memory.hpp"
#include "base/rma/heap.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"
#include "utils/zero_pages.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <algorithm>
#include <vector>

namespace tenon::base {
namespace {

// Huge pages make the copy and the fork several times faster. Only those that will be filled are allocated, judged by
// their first and last pages. The advice always covers the whole mapping, because mremap cannot move a split one.
void allocate_huge_pages(const utils::Mapping& copy, std::span<std::byte> heap, const std::vector<Block>& touched) {
    ::madvise(copy.data(), copy.size(), MADV_HUGEPAGE);
    for (const Block& run : touched) {
        const std::span<std::byte> pages = huge_pages_in(heap.subspan(run.offset, run.size));
        for (std::size_t at = 0; at < pages.size(); at += utils::huge_page) {
            const std::span<std::byte> page = pages.subspan(at, utils::huge_page);
            if (!utils::is_zero(page.first(utils::page_size())) && !utils::is_zero(page.last(utils::page_size())))
                copy.data()[page.data() - heap.data()] = page.front();
        }
    }
    ::madvise(copy.data(), copy.size(), MADV_NOHUGEPAGE);
}

}  // namespace

struct HeapFork::Registry {
    std::mutex mutex;  // guards `heaps`, and is held across a fork; each Heap's lock is taken under it
    std::vector<HeapFork*> heaps;
};

// The registry is never destroyed, since a program may fork while it exits. A child starts with an empty one, because
// what it has inherited is ordinary memory by then.
HeapFork::Registry& HeapFork::registry() {
    static Registry* const only = [] {
        const auto before = [] {
            registry().mutex.lock();
            for (HeapFork* heap : registry().heaps) heap->prepare();
        };
        const auto in_parent = [] {
            for (HeapFork* heap : registry().heaps) heap->finish_in_parent();
            registry().mutex.unlock();
        };
        const auto in_child = [] {
            for (HeapFork* heap : registry().heaps) heap->finish_in_child();
            registry().heaps.clear();
            registry().mutex.unlock();
        };
        auto* const made = new Registry;
        ::pthread_atfork(before, in_parent, in_child);
        return made;
    }();
    return *only;
}

HeapFork::HeapFork(Heap& heap, Method method) : heap_(heap), method_(method) {
    if (method != Method::inherit) ::madvise(heap.bytes().data(), heap.bytes().size(), MADV_DONTFORK);
    const std::scoped_lock lock(registry().mutex);
    registry().heaps.push_back(this);
}

HeapFork::~HeapFork() {
    const std::scoped_lock lock(registry().mutex);
    std::erase(registry().heaps, this);
}

// The heap stays locked until the fork is over, so that no array comes or goes meanwhile.
void HeapFork::prepare() noexcept {
    heap_.mutex_.lock();
    const utils::AtScopeExit last([this] { heap_.node_memory_.prepare_fork(); });
    extent_ = 0;
    if (method_ == Method::inherit) {
        // While the child shares a page, nothing shows whether it was written, so the touched ones are counted now.
        try {
            heap_.promised_->measure();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): they then count as untouched
        }
        return;
    }
    for (const auto& [offset, block] : heap_.blocks_) {
        if (block.use == Heap::Use::array) extent_ = utils::round_up(offset + block.size, utils::page_size());
    }
    if (method_ != Method::copy || extent_ == 0) return;
    std::string why;
    try {
        why = copy_arrays();
    } catch (const std::exception& error) {
        why = error.what();
    }
    if (why.empty() || std::exchange(has_warned_, true)) return;
    utils::report(fmt::format(
        "a child of fork() gets no symmetric memory, and crashes if it touches any: {}{}", why,
        heap_.file_offset_ ? ". With memory_fork_copy = false it can read the parent's, which may change meanwhile"
                           : ""));
}

// The other ranks may be forking too, so the copy is announced before the room is checked. An eighth more is asked for,
// so that the copy does not take the last of the memory.
std::string HeapFork::copy_arrays() {
    std::vector<Block> touched;
    for (const auto& [offset, block] : heap_.blocks_) {
        if (block.use == Heap::Use::array) heap_.find_touched({offset, block.size}, block, touched);
    }
    std::size_t size = 0;
    for (const Block& run : touched) size += run.size;

    heap_.promised_->set_copying(size);
    const utils::AtScopeExit copied([this] { heap_.promised_->set_copying(0); });
    const std::size_t needed = size + size / 8;
    if (const std::optional<MemoryRoom> room = heap_.budget().check(needed, 1))
        return fmt::format("its copy needs {}, and {}", utils::describe_size(needed), room->describe());
    utils::Mapping copy = utils::Mapping::aligned(extent_, MAP_PRIVATE | MAP_ANONYMOUS);
    if (!copy)
        return fmt::format("its copy needs {} of address space: {}", utils::describe_size(extent_), why_not_mapped());

    allocate_huge_pages(copy, heap_.bytes(), touched);
    for (const auto& [offset, block] : heap_.blocks_) {
        if (block.use == Heap::Use::array) heap_.copy_out(copy.data() + offset, {offset, block.size}, block);
    }
    copy_ = std::move(copy);
    return {};
}

void HeapFork::finish_in_parent() noexcept {
    heap_.node_memory_.finish_fork_in_parent();
    copy_ = {};
    heap_.mutex_.unlock();
}

// Without a copy or a view, the addresses are blocked, so that an access cannot land in some later mapping. The raw
// system call keeps a sanitizer's wrapper out of it.
void HeapFork::finish_in_child() noexcept {
    const utils::FileDescriptor file = heap_.node_memory_.finish_fork_in_child();
    std::byte* const place = heap_.bytes().data();
    bool has_arrays = extent_ == 0;
    if (copy_) {
        has_arrays = ::syscall(SYS_mremap, copy_.data(), extent_, extent_, MREMAP_MAYMOVE | MREMAP_FIXED, place) != -1;
        if (has_arrays) copy_.release();
    } else if (method_ == Method::view && heap_.file_offset_ && extent_ != 0) {
        has_arrays = ::mmap(place, extent_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file.get(),
                            static_cast<off_t>(*heap_.file_offset_)) != MAP_FAILED;
    }
    if (!has_arrays) std::ignore = ::mmap(place, extent_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    is_in_child_ = true;
    heap_.mutex_.unlock();
}

}  // namespace tenon::base
