#pragma once

#include "utils/spin_lock.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

namespace tenon::base {

/// The peers or operations that have work to do, oldest first. A poll visits only these, so its cost does not grow with
/// the size of the job. Any thread may call it.
template <class Item>
class ActiveList {
public:
    /// If it is empty, the caller sees all that was done before the items were removed.
    [[nodiscard]] bool empty() const { return size_.load(std::memory_order_acquire) == 0; }

    /// The item must not be in the list.
    void add(Item item) {
        const std::scoped_lock lock(lock_);
        items_.push_back(std::move(item));
        size_.store(items_.size(), std::memory_order_release);
    }

    void remove(const Item& item) {
        const std::scoped_lock lock(lock_);
        if (const auto found = std::ranges::find(items_, item); found != items_.end()) items_.erase(found);
        size_.store(items_.size(), std::memory_order_release);
    }

    /// Calls `visit` with each item, without the lock, and returns whether any call has returned true. `visit` may add
    /// and remove items. If an earlier item is removed meanwhile, a later one may be skipped until the next poll.
    template <class Visit>
    bool for_each(Visit visit) {
        bool any = false;
        for (std::size_t index = 0; const std::optional<Item> item = at(index);) {
            any |= visit(*item);
            if (at(index) == item) ++index;
        }
        return any;
    }

    [[nodiscard]] std::deque<Item> copy() {
        const std::scoped_lock lock(lock_);
        return items_;
    }

private:
    std::optional<Item> at(std::size_t index) {
        if (index >= size_.load(std::memory_order_relaxed)) return std::nullopt;
        const std::scoped_lock lock(lock_);
        return index < items_.size() ? std::optional(items_[index]) : std::nullopt;
    }

    utils::SpinLock lock_;  // guards `items_`; no lock is taken under it
    std::deque<Item> items_;
    std::atomic<std::size_t> size_ = 0;
};

}  // namespace tenon::base
