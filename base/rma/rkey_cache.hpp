#pragma once

#include "base/rma/block.hpp"
#include "framework/transport/transport.hpp"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace tenon::base {

/// One block of the other ranks' heaps, as far as their transports have attached it. A card pins what is registered,
/// and a heap is mostly empty address space, so it is opened block by block, to the ranks that ask.
class RkeyCache {
public:
    /// Null if the transport has declined.
    using Window = std::unique_ptr<framework::Transport::Remote>;

    explicit RkeyCache(Block block) : block_(block) {}

    [[nodiscard]] const Block& block() const { return block_; }

    /// `open` makes it on first use. It may wait, and is called without the lock.
    template <class Open>
    const Window& to(int rank, Open open) {
        std::unique_lock lock(mutex_);
        if (const auto found = by_rank_.find(rank); found != by_rank_.end()) return found->second;
        lock.unlock();
        Window window = open();
        lock.lock();
        return by_rank_.try_emplace(rank, std::move(window)).first->second;
    }

private:
    Block block_;
    std::mutex mutex_;
    std::unordered_map<int, Window> by_rank_;
};

}  // namespace tenon::base
