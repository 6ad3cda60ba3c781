#pragma once

#include "base/rma/block.hpp"
#include "framework/transport/transport.hpp"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace tenon::base {

/// The remote keys of one symmetric block, by target rank. A network card pins the memory that is registered, and a
/// heap is mostly empty address space. So a heap is registered block by block, when another rank first asks for the
/// key.
class RkeyCache {
public:
    /// An attached remote key. It is null if the transport has declined.
    using Rkey = std::unique_ptr<framework::Transport::Remote>;

    explicit RkeyCache(Block block) : block_(block) {}

    [[nodiscard]] const Block& block() const { return block_; }

    /// Returns the key for that rank. On first use `open` fetches it; `open` may wait, so it is called without the
    /// lock.
    template <class Open>
    const Rkey& to(int rank, Open open) {
        std::unique_lock lock(mutex_);
        if (const auto found = by_rank_.find(rank); found != by_rank_.end()) return found->second;
        lock.unlock();
        Rkey rkey = open();
        lock.lock();
        return by_rank_.try_emplace(rank, std::move(rkey)).first->second;
    }

private:
    Block block_;
    std::mutex mutex_;  // guards `by_rank_`; no other lock of the runtime is taken under it
    std::unordered_map<int, Rkey> by_rank_;
};

}  // namespace tenon::base
