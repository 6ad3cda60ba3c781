#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

namespace tenon::utils {

/// Uninitialised memory, aligned to 64 bytes, that is kept from one use to the next to avoid page faults.
class Scratch {
public:
    /// Returns `size` bytes. It invalidates the memory that earlier calls returned.
    std::span<std::byte> take(std::size_t size) {
        if (size > capacity_) {
            lines_.reset();
            capacity_ = 0;
            lines_ = std::make_unique_for_overwrite<Line[]>(size / sizeof(Line) + 1);
            capacity_ = size;
        }
        return {reinterpret_cast<std::byte*>(lines_.get()), size};
    }

    /// Call it after each use. It frees the memory if that is too large to keep.
    void trim() {
        if (capacity_ > largest_kept) *this = {};
    }

private:
    static constexpr std::size_t largest_kept = std::size_t{16} << 20;

    struct alignas(64) Line {
        std::array<std::byte, 64> bytes;
    };

    std::unique_ptr<Line[]> lines_;
    std::size_t capacity_ = 0;
};

}  // namespace tenon::utils
