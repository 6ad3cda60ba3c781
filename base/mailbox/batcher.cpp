#include "base/mailbox/batcher.hpp"

#include <algorithm>
#include <mutex>

namespace tenon::base {

void Batcher::list(Batch& batch) {
    if (!batch.is_listed) {
        const std::scoped_lock lock(lock_);
        listed_.push_back(&batch);
        count_.store(listed_.size(), std::memory_order_relaxed);
        batch.is_listed = true;
        ++this_thread.open_batches;
    }
    engine_.request_tick();
}

template <class Predicate>
void Batcher::close_if(Predicate chosen) {
    const std::scoped_lock lock(lock_);
    for (std::size_t index = listed_.size(); index-- > 0;) {
        Batch& batch = *listed_[index];
        if (!chosen(batch)) continue;
        listed_[index] = listed_.back();
        listed_.pop_back();
        count_.store(listed_.size(), std::memory_order_relaxed);
        batch.is_listed = false;
        // If the batch is another thread's, that thread's count stays too high. This only makes it scan the list when
        // it polls.
        if (batch.thread == thread_identity()) this_thread.open_batches = std::max(0, this_thread.open_batches - 1);

        const std::scoped_lock channel_lock(batch.channel.lock());
        batch.lane.limit.store(0, std::memory_order_relaxed);
        batch.ship_and_rewind();
    }
}

void Batcher::close_own() {
    if (count_.load(std::memory_order_relaxed) == 0) return;
    close_if([](const Batch& batch) { return batch.thread == thread_identity(); });
}

void Batcher::close_all_of(const void* mailbox) {
    close_if([&](const Batch& batch) { return batch.mailbox == mailbox; });
}

void Batcher::ship_listed() {
    const std::scoped_lock lock(lock_);
    for (Batch* batch : listed_) {
        const std::scoped_lock channel_lock(batch->channel.lock());
        batch->ship();
    }
}

// A thread may pass its check of the limit just before the batch is shut, and append just after. So a shut batch stays
// listed, and is checked at growing intervals.
Ticker::Need Batcher::tick() {
    const std::scoped_lock lock(lock_);
    Ticker::Need need = listed_.empty() ? Ticker::Need::nothing : Ticker::Need::rare_looks;
    for (Batch* batch : listed_) {
        const std::scoped_lock channel_lock(batch->channel.lock());
        if (batch->ship()) {
            need = Ticker::Need::every_tick;
        } else {
            batch->lane.limit.store(0, std::memory_order_relaxed);
        }
    }
    return need;
}

}  // namespace tenon::base
