#pragma once

#include "components/common/network/rail.hpp"
#include "utils/mapping.hpp"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace tenon::network {

/// A pool of registered buffers of one size, for packets and as bounce buffers for RMA. It grows by slabs that double,
/// up to its limit, and frees them only when it is destroyed. The buffer returned last is handed out first, since it is
/// likely still in a cache. Not thread-safe.
class BufferPool {
public:
    using Register = std::function<std::unique_ptr<Rail::Memory>(std::span<std::byte>)>;

    static constexpr std::size_t fewest = 4;

    BufferPool(std::size_t buffer_size, std::size_t limit, Register register_slab)
        : buffer_size_(buffer_size),
          pitch_(utils::round_up(buffer_size, utils::false_sharing_size)),
          capacity_(std::max(fewest, limit / pitch_)),
          register_(std::move(register_slab)) {}

    [[nodiscard]] std::size_t buffer_size() const { return buffer_size_; }
    [[nodiscard]] std::size_t capacity() const { return capacity_; }

    /// Returns nothing if all buffers are in use and the pool cannot grow. Throws if not even the first slab can be
    /// allocated and registered.
    std::optional<Rail::Local> take() {
        if (free_.empty() && !grow()) return std::nullopt;
        const Rail::Local buffer = free_.back();
        free_.pop_back();
        return buffer;
    }

    /// The caller may have shortened `buffer.bytes`, but must not have moved its start.
    void give_back(const Rail::Local& buffer) noexcept {
        free_.push_back({{buffer.bytes.data(), buffer_size_}, buffer.memory});
    }

private:
    struct Slab {
        utils::Mapping pages;
        std::unique_ptr<Rail::Memory> memory;
    };

    [[gnu::cold, gnu::noinline]] bool grow() {
        const std::size_t count = std::min(std::max(made_, fewest), capacity_ - made_);
        if (count == 0) return false;
        try {
            Slab slab{utils::Mapping(count * pitch_, MAP_PRIVATE | MAP_ANONYMOUS), nullptr};
            if (!slab.pages) throw std::bad_alloc();
            ::madvise(slab.pages.data(), slab.pages.size(), MADV_DONTFORK);
            slab.memory = register_({slab.pages.data(), slab.pages.size()});
            free_.reserve(made_ + count);
            slabs_.push_back(std::move(slab));
        } catch (const std::bad_alloc&) {
            if (made_ == 0) throw std::runtime_error("it cannot register its first buffers. Raise `ulimit -l`");
            capacity_ = made_;
            return false;
        }
        const Slab& slab = slabs_.back();
        for (std::size_t index = count; index-- > 0;)
            free_.push_back({{slab.pages.data() + index * pitch_, buffer_size_}, slab.memory.get()});
        made_ += count;
        return true;
    }

    std::size_t buffer_size_;
    std::size_t pitch_;
    std::size_t capacity_;
    std::size_t made_ = 0;
    Register register_;
    std::vector<Slab> slabs_;
    std::vector<Rail::Local> free_;
};

}  // namespace tenon::network
