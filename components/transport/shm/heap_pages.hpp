#pragma once

#include <tenon/mca/adapter.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <mutex>
#include <span>

namespace tenon::shm {

/// Commits and frees the pages of this rank's heap. A commit that fails has filled the node's memory, and the rings may
/// need a page to tell the other ranks of that failure. So it frees at once the pages that it has added.
class HeapPages {
public:
    explicit HeapPages(mca::Host host) : host_(host) {}

    void commit(std::span<std::byte> pages) {
        if (pages.empty()) return;
        std::byte* const end = pages.data() + pages.size();
        const std::scoped_lock lock(mutex_);
        try {
            host_.commit_node_memory(pages.data(), pages.size());
        } catch (const mca::HostFailure&) {
            free_unrecorded(pages.data(), end);
            throw;
        }
        forget(pages.data(), end);
        ends_[pages.data()] = end;
    }

    void decommit(std::span<std::byte> pages) {
        const std::scoped_lock lock(mutex_);
        host_.decommit_node_memory(pages.data(), pages.size());
        forget(pages.data(), pages.data() + pages.size());
    }

private:
    using Ranges = std::map<std::byte*, std::byte*>;

    /// Returns the first range that begins at or after `address`, and splits one that has the address inside it.
    Ranges::iterator split_at(std::byte* address) {
        const auto next = ends_.lower_bound(address);
        if (next == ends_.begin() || std::prev(next)->second <= address) return next;
        const auto second_half = ends_.emplace_hint(next, address, std::prev(next)->second);
        std::prev(second_half)->second = address;
        return second_half;
    }

    void forget(std::byte* begin, std::byte* end) {
        const auto last = split_at(end);
        ends_.erase(split_at(begin), last);
    }

    void free_unrecorded(std::byte* begin, std::byte* end) {
        for (auto next = split_at(begin); begin < end; begin = next++->second) {
            std::byte* const gap_end = next == ends_.end() ? end : std::min(next->first, end);
            if (begin < gap_end) host_.decommit_node_memory(begin, static_cast<std::size_t>(gap_end - begin));
            if (gap_end == end) return;
        }
    }

    mca::Host host_;
    std::mutex mutex_;  // guards `ends_`, and is held while the host commits or frees
    Ranges ends_;       // the committed ranges, each one's end by its start
};

}  // namespace tenon::shm
