#pragma once

#include "components/common/network/rail.hpp"
#include "utils/mapping.hpp"
#include "utils/spin_lock.hpp"

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace tenon::network {

/// An OpContext that says who handles its completion: the BufferPool if `is_buffer`, and else the RmaEngine.
struct OwnedOpContext : Rail::OpContext {
    bool is_buffer = false;
};

/// A pool of registered buffers of one size, for packets and as bounce buffers for RMA. It grows by slabs that double,
/// up to its limit, and frees them only when it is destroyed. The buffer returned last is handed out first, since it is
/// likely still in a cache. Any thread may call it.
class BufferPool {
public:
    using Register = std::function<std::unique_ptr<Rail::Memory>(std::span<std::byte>)>;

    /// A buffer is also the context of the send that it is used for.
    struct Buffer : OwnedOpContext {
        [[nodiscard]] Rail::Local first(std::size_t size) const { return {whole.bytes.first(size), whole.memory}; }

        Rail::Local whole;
    };

    static constexpr std::size_t fewest = 4;

    BufferPool(std::size_t buffer_size, std::size_t limit, Register register_slab)
        : buffer_size_(buffer_size),
          pitch_(utils::round_up(buffer_size, utils::false_sharing_size)),
          capacity_(std::max(fewest, limit / pitch_)),
          register_(std::move(register_slab)) {}

    [[nodiscard]] std::size_t buffer_size() const { return buffer_size_; }
    [[nodiscard]] std::size_t capacity() {
        const std::scoped_lock lock(growth_mutex_);
        return capacity_;
    }

    /// Returns null if all buffers are in use and the pool cannot grow. Throws if not even the first slab can be
    /// allocated and registered.
    Buffer* take() {
        Buffer* const buffer = take_free();
        return buffer != nullptr ? buffer : grow_and_take();
    }

    void give_back(Buffer& buffer) noexcept {
        const std::scoped_lock lock(lock_);
        free_.push_back(&buffer);
    }

private:
    struct Slab {
        utils::Mapping pages;
        std::unique_ptr<Rail::Memory> memory;
        std::vector<Buffer> buffers;
    };

    Buffer* take_free() {
        const std::scoped_lock lock(lock_);
        if (free_.empty()) return nullptr;
        Buffer* const buffer = free_.back();
        free_.pop_back();
        return buffer;
    }

    [[gnu::cold, gnu::noinline]] Buffer* grow_and_take() {
        const std::scoped_lock lock(growth_mutex_);
        for (;;) {
            if (Buffer* const buffer = take_free()) return buffer;
            if (!grow()) return nullptr;
        }
    }

    /// After this, nothing can fail between a slab's registration and its use.
    void reserve_for_slab(std::size_t count) {
        slabs_.reserve(slabs_.size() + 1);
        const std::scoped_lock lock(lock_);
        free_.reserve(made_ + count);
    }

    bool grow() {
        const std::size_t count = std::min(std::max(made_, fewest), capacity_ - made_);
        if (count == 0) return false;
        try {
            Slab slab{utils::Mapping(count * pitch_, MAP_PRIVATE | MAP_ANONYMOUS), nullptr, std::vector<Buffer>(count)};
            if (!slab.pages) throw std::bad_alloc();
            ::madvise(slab.pages.data(), slab.pages.size(), MADV_DONTFORK);
            reserve_for_slab(count);
            slab.memory = register_({slab.pages.data(), slab.pages.size()});
            slabs_.push_back(std::move(slab));
        } catch (const std::bad_alloc&) {
            if (made_ == 0) throw std::runtime_error("it cannot register its first buffers. Raise `ulimit -l`");
            capacity_ = made_;
            return false;
        }
        Slab& slab = slabs_.back();
        for (std::size_t index = count; index-- > 0;) {
            Buffer& buffer = slab.buffers[index];
            buffer.is_buffer = true;
            buffer.whole = {{slab.pages.data() + index * pitch_, buffer_size_}, slab.memory.get()};
            give_back(buffer);
        }
        made_ += count;
        return true;
    }

    const std::size_t buffer_size_;
    const std::size_t pitch_;

    // Guards the next four. A slab is registered under it, so only threads that have found no free buffer wait for
    // that.
    std::mutex growth_mutex_;
    std::size_t capacity_;
    std::size_t made_ = 0;
    Register register_;
    std::vector<Slab> slabs_;

    // Guards `free_`. No lock is taken under it.
    alignas(utils::false_sharing_size) utils::SpinLock lock_;
    std::vector<Buffer*> free_;
};

}  // namespace tenon::network
