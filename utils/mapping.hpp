#pragma once

#include "utils/pages.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <span>
#include <utility>

namespace tenon::utils {

/// Owns mapped pages.
class Mapping {
public:
    Mapping() = default;

    /// Maps readable and writable pages. If mmap fails, the Mapping is empty and errno is set.
    Mapping(std::size_t size, int flags, int descriptor = -1, off_t offset = 0) {
        void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, descriptor, offset);
        if (address != MAP_FAILED) bytes_ = {static_cast<std::byte*>(address), size};
    }

    /// Like the constructor, but the address is a multiple of `alignment_for(size)`.
    static Mapping aligned(std::size_t size, int flags, int descriptor = -1, off_t offset = 0) {
        const std::size_t alignment = alignment_for(size);
        const std::size_t room = round_up(size, page_size()) + alignment;
        void* const start = ::mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) return {};
        Mapping mapping;
        mapping.bytes_ = {static_cast<std::byte*>(start), room};
        const std::size_t lead = -reinterpret_cast<std::uintptr_t>(start) % alignment;
        std::byte* const place = mapping.data() + lead;
        if (::mmap(place, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE | MAP_FIXED, descriptor, offset) ==
            MAP_FAILED)
            return {};
        if (lead != 0) ::munmap(start, lead);
        ::munmap(place + room - alignment, alignment - lead);
        mapping.bytes_ = {place, size};
        return mapping;
    }

    Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
    Mapping& operator=(Mapping other) noexcept {
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~Mapping() {
        if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
    }

    /// Leaves the pages mapped for good.
    void release() noexcept { bytes_ = {}; }

    [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
    [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
    explicit operator bool() const noexcept { return !bytes_.empty(); }

private:
    std::span<std::byte> bytes_;
};

}  // namespace tenon::utils
