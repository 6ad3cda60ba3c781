#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace tenon::shmem {

/// The last serial number given to a handle of any kind. It is not reset when OpenSHMEM is initialised again.
inline std::atomic<std::uintptr_t> handles_made = 0;

/// A table of the objects that the program refers to by a `Handle`. A handle is not an address: it is serial number *
/// capacity + slot index. So the handle of a destroyed object never finds a newer object in the same slot. The
/// predefined handles have the serial number 0.
///
/// Callers of `add` and `remove` hold Session::mutex. `find` takes no lock: slots never move, and `add` stores a new
/// page's pointer and a slot's handle with release ordering, after constructing what they stand for.
template <class Handle, class Object>
class Handles {
public:
    Handles() = default;
    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;
    ~Handles() {
        for (const std::atomic<Page*>& page : pages_) delete page.load();
    }

    /// Null if there is no such object.
    [[nodiscard]] Object* find(Handle handle) const {
        const auto number = reinterpret_cast<std::uintptr_t>(handle);
        Slot* const slot = slot_at(number % capacity);
        return slot != nullptr && handle != nullptr && slot->handle.load(std::memory_order_acquire) == handle
                   ? &*slot->object
                   : nullptr;
    }

    [[nodiscard]] bool is_full() const { return free_.empty() && used_ == capacity; }

    /// The table must not be full.
    Handle add(Object object) {
        if (free_.empty()) {
            if (used_ % page_size == 0) pages_.at(used_ / page_size).store(new Page(), std::memory_order_release);
            free_.push_back(used_++);
        }
        const std::size_t index = free_.back();
        free_.pop_back();
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the standard's types are pointers
        auto* const handle = reinterpret_cast<Handle>(++handles_made * capacity + index);
        Slot& slot = *slot_at(index);
        slot.object.emplace(std::move(object));
        slot.handle.store(handle, std::memory_order_release);
        return handle;
    }

    /// The object must exist.
    Object remove(Handle handle) {
        const std::size_t index = reinterpret_cast<std::uintptr_t>(handle) % capacity;
        free_.push_back(index);
        Slot& slot = *slot_at(index);
        slot.handle.store(nullptr, std::memory_order_relaxed);
        return std::exchange(slot.object, std::nullopt).value();
    }

private:
    static constexpr std::size_t page_size = 1024;  // slots
    static constexpr std::size_t capacity = 1024 * page_size;

    struct Slot {
        std::atomic<Handle> handle = nullptr;
        std::optional<Object> object;
    };
    using Page = std::array<Slot, page_size>;

    [[nodiscard]] Slot* slot_at(std::size_t index) const {
        Page* const page = pages_[index / page_size].load(std::memory_order_acquire);
        return page == nullptr ? nullptr : &(*page)[index % page_size];
    }

    std::array<std::atomic<Page*>, capacity / page_size> pages_{};
    std::size_t used_ = 0;  // slots that have ever had an object
    std::vector<std::size_t> free_;
};

}  // namespace tenon::shmem
