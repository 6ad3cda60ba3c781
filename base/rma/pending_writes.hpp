#pragma once

#include "base/rma/block.hpp"
#include "utils/spin_lock.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>

namespace tenon::base {

/// The ranges of one heap that a transport has been given writes for, and may not have written yet. Any thread may call
/// it.
class PendingWrites {
public:
    [[nodiscard]] bool is_empty() const {
        return added_.load(std::memory_order_relaxed) == removed_.load(std::memory_order_acquire);
    }

    /// Whether a flush must come before an access to that range. It also must once the list is long.
    [[nodiscard]] bool is_in_the_way(const Block& range) {
        if (is_empty()) return false;
        const std::scoped_lock lock(lock_);
        return ranges_.size() >= 64 || std::ranges::any_of(ranges_, [&](const Block& one) {
                   return one.offset < range.offset + range.size && range.offset < one.offset + one.size;
               });
    }

    void add(const Block& range) {
        const std::scoped_lock lock(lock_);
        ranges_.push_back(range);
        ++added_;
    }

    /// Stands for the ranges that are here now. Take it before a flush, and remove them after it.
    using Mark = std::uint64_t;
    [[nodiscard]] Mark mark() const { return added_; }

    void remove_up_to(Mark mark) {
        const std::scoped_lock lock(lock_);
        for (; removed_ < mark; ++removed_) ranges_.pop_front();
    }

private:
    utils::SpinLock lock_;
    std::deque<Block> ranges_;
    std::atomic<std::uint64_t> added_ = 0;
    std::atomic<std::uint64_t> removed_ = 0;
};

}  // namespace tenon::base
