#pragma once

#include "base/rma/free_ranges.hpp"
#include "framework/transport/transport.hpp"
#include "utils/mapping.hpp"

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <span>

namespace tenon::base {

/// This rank's symmetric memory: address space that is reserved once, and committed as it is used. All that is free
/// reads as zeros.
class Heap {
public:
    /// `provider` is the transport that supplies the memory, or null.
    /// Allocations have `limit` bytes. Components get `spare` more, so that a full heap does not stop a collective.
    Heap(framework::Transport* provider, std::size_t limit, std::size_t spare = 0);

    [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
    [[nodiscard]] framework::Transport* provider() const { return provider_; }
    [[nodiscard]] std::size_t limit() const { return limit_; }
    [[nodiscard]] std::size_t used() const;

    /// Takes addresses only. Sizes are multiples of utils::false_sharing_size. A `lowest` of `limit()` takes spare
    /// ones.
    std::optional<std::size_t> take(std::size_t size, std::size_t alignment, std::size_t lowest);

    /// Throws OutOfMemory.
    void commit(std::size_t offset, std::size_t size);

    /// `was_committed` is false if `commit` failed or was never called.
    void give_back(std::size_t offset, std::size_t size, bool was_committed);

    /// It is told of each committed block, while the pages are still there.
    void before_giving_back(std::function<void(std::span<std::byte>)> listener) { listener_ = std::move(listener); }

private:
    framework::Transport* provider_;
    utils::Mapping private_memory_;
    std::span<std::byte> bytes_;
    mutable std::mutex mutex_;
    std::size_t limit_;
    FreeRanges free_;
    std::size_t used_ = 0;
    std::function<void(std::span<std::byte>)> listener_;
};

/// A heap large enough that the machine's memory runs out first, within what the process's limits allow.
std::size_t default_heap_size(int local_ranks);

}  // namespace tenon::base
