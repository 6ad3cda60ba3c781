#pragma once

#include "utils/pages.hpp"
#include "utils/shared_access.hpp"

#include <atomic>

namespace tenon::shm {

/// When two ranks take turns, each message is likely to get a reply. So its arrival prefetches the reply's slot, and
/// the cache line travels while the message is handled. A stream in one direction prefetches at most once.
///
/// The sending and the receiving thread may differ. The slot is only a hint, so an update may be lost.
class alignas(utils::false_sharing_size) ReplyPrefetcher {
public:
    void on_send(const void* next_slot) { slot_.store(next_slot, std::memory_order_relaxed); }

    void on_receive() {
        const void* const slot = slot_.load(std::memory_order_relaxed);
        if (slot == nullptr) return;
        utils::prefetch_for_writing(slot);
        slot_.store(nullptr, std::memory_order_relaxed);
    }

private:
    std::atomic<const void*> slot_ = nullptr;
};

}  // namespace tenon::shm
