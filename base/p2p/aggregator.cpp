#include "base/p2p/aggregator.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace tenon::base {
namespace {

// Operations further apart than this gain nothing from sharing a packet.
constexpr std::chrono::microseconds longest_gap_in_stream{50};

}  // namespace

// An operation that would fill much of a batch is cheaper to send by itself. Of the others, the first after a poll is
// sent at once, without reading the clock. If no poll comes between them, the second records the time, and the third
// opens the batch if it follows closely.
bool Batch::is_worth_aggregating(std::size_t size) {
    if (size > capacity_ / 4) return false;
    if (lane_.limit.load(std::memory_order_relaxed) != 0) return true;
    if (std::exchange(polls_at_last_use_, this_thread.polls) != this_thread.polls) return false;
    const auto now = std::chrono::steady_clock::now();
    return now - std::exchange(last_use_, now) < longest_gap_in_stream;
}

bool Batch::flush() {
    const std::size_t end = lane_.tail.load(std::memory_order_acquire);
    if (end == flushed_) return false;
    post({lane_.data + flushed_, end - flushed_});
    flushed_ = end;
    return true;
}

void Batch::flush_and_rewind() {
    flush();
    flushed_ = 0;
    lane_.tail.store(0, std::memory_order_relaxed);
}

void Batch::open(std::size_t size) {
    if (size > storage_.size()) {
        storage_.resize(size);
        lane_.data = storage_.data();
    }
    lane_.limit.store(storage_.size(), std::memory_order_relaxed);
}

void Aggregator::list(Batch& batch) {
    if (!batch.is_listed()) {
        const std::scoped_lock lock(lock_);
        if (!batch.is_listed()) listed_.push_back(&batch);
        count_.store(listed_.size(), std::memory_order_relaxed);
        batch.is_listed_.store(true, std::memory_order_relaxed);
        if (batch.thread_ != nullptr) ++this_thread.open_batches;
    }
    engine_.request_tick();
}

void Aggregator::unlist(Batch& batch) {
    const std::scoped_lock lock(lock_);
    if (batch.is_listed()) remove(batch);
}

void Aggregator::close(Batch& batch) {
    const std::scoped_lock lock(lock_);
    if (batch.is_listed()) remove_and_shut(batch);
}

[[gnu::noinline]] void Aggregator::close_own_listed() {
    const bool closes_shared = std::exchange(this_thread.has_shared_batches, false);
    if (count_.load(std::memory_order_relaxed) == 0) return;
    const std::scoped_lock lock(lock_);
    for (std::size_t index = listed_.size(); index-- > 0;) {
        Batch& batch = *listed_[index];
        if (batch.thread_ == nullptr ? closes_shared : batch.thread_ == thread_identity()) remove_and_shut(batch);
    }
}

void Aggregator::flush_listed() {
    const std::scoped_lock lock(lock_);
    for (Batch* batch : listed_) {
        const std::scoped_lock batch_lock(batch->lock_);
        batch->flush();
    }
}

// A thread may pass its check of the limit just before its batch is shut, and append just after. So its batch stays
// listed, and is checked at growing intervals.
Ticker::Need Aggregator::tick() {
    const std::scoped_lock lock(lock_);
    Ticker::Need need = Ticker::Need::nothing;
    for (std::size_t index = listed_.size(); index-- > 0;) {
        Batch& batch = *listed_[index];
        if (batch.thread_ == nullptr) {
            remove_and_shut(batch);
            continue;
        }
        const std::scoped_lock batch_lock(batch.lock_);
        const bool had_news = batch.flush();
        if (!had_news) batch.lane_.limit.store(0, std::memory_order_relaxed);
        need = std::max(need, had_news ? Ticker::Need::every_tick : Ticker::Need::rare_looks);
    }
    return need;
}

void Aggregator::remove(Batch& batch) {
    *std::find(listed_.rbegin(), listed_.rend(), &batch) = listed_.back();
    listed_.pop_back();
    count_.store(listed_.size(), std::memory_order_relaxed);
    batch.is_listed_.store(false, std::memory_order_relaxed);
    // If the batch is another thread's, that thread's count stays too high. This only makes it scan the list when it
    // polls.
    if (batch.thread_ == thread_identity()) this_thread.open_batches = std::max(0, this_thread.open_batches - 1);
}

// The batch leaves the list first. So a thread that appends to a shared batch after this flush finds it unlisted.
void Aggregator::remove_and_shut(Batch& batch) {
    remove(batch);
    const std::scoped_lock lock(batch.lock_);
    batch.lane_.limit.store(0, std::memory_order_relaxed);
    batch.flush_and_rewind();
}

}  // namespace tenon::base
