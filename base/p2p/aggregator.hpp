// Aggregation: small operations for one destination share a packet. A lone operation leaves at once. Those of a stream
// wait in a buffer until it is full, until their thread polls, or until the ticker's next tick.
//
// A mailbox has one buffer for each thread and rank, to which that thread appends inline. Emulated RMA and the pacer
// have one for each rank, which all threads share (see SharedBatch).
#pragma once

#include "base/progress/engine.hpp"
#include "utils/bytes.hpp"
#include "utils/pages.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/detail/lane.hpp>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

namespace tenon::base {

/// One aggregation buffer. Its owner appends to the lane, and rewinds it. The owner is one thread, or for a shared
/// batch whichever thread holds the lock. Any thread may flush it, or shut it by setting the lane's limit to zero,
/// which sends the owner's next append down its slow path.
struct alignas(utils::false_sharing_size) Batch {
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;

    [[nodiscard]] bool is_listed() const { return is_listed_.load(std::memory_order_relaxed); }

    // For the owner:

    /// Whether the owner has polled since its last operation. It may then be waiting for an answer.
    [[nodiscard]] bool follows_poll() const { return polls_at_last_use_ != this_thread.polls; }
    void note_use() { polls_at_last_use_ = this_thread.polls; }

    /// Decides whether an operation of that size is aggregated.
    bool is_worth_aggregating(std::size_t size);

    // The caller holds the lock:

    /// Posts what has been appended since the last call, as one packet. Returns false if that is nothing.
    bool flush();

    /// For the owner: flushes, and empties the buffer.
    void flush_and_rewind();

    /// For the owner: lets it append up to `size` bytes in all.
    void open(std::size_t size);

protected:
    /// `lock` serialises flushing. `thread` is the owner, or null for a shared batch.
    Batch(detail::Lane& lane, utils::SpinLock& lock, std::size_t capacity, const void* thread)
        : lane_(lane), lock_(lock), capacity_(capacity), thread_(thread) {}
    ~Batch() = default;

    /// Sends a packet, without waiting. It is called under the lock.
    virtual void post(utils::Bytes packet) = 0;

    [[nodiscard]] std::size_t capacity() const { return capacity_; }

private:
    friend class Aggregator;

    detail::Lane& lane_;
    utils::SpinLock& lock_;
    const std::size_t capacity_;
    const void* const thread_;
    std::size_t flushed_ = 0;  // bytes already posted; guarded by the lock
    std::vector<std::byte> storage_;
    std::atomic<bool> is_listed_ = false;  // written under the Aggregator's lock
    std::uint64_t polls_at_last_use_ = ~std::uint64_t{0};
    std::chrono::steady_clock::time_point last_use_;
};

/// Makes sure that no operation stays in an aggregation buffer. A batch is listed here from when it opens until its
/// thread next polls. If that thread does not poll, the ticker flushes the batch. The caller holds no batch's lock.
class Aggregator {
public:
    explicit Aggregator(Engine& engine) : engine_(engine) {}

    /// Call it after appending to a batch that was empty.
    void list(Batch& batch);

    /// Takes a batch off the list, without flushing it.
    void unlist(Batch& batch);

    /// Flushes a batch to which no thread is appending, shuts it, and takes it off the list.
    void close(Batch& batch);

    /// Closes the calling thread's batches, and the shared ones if it has appended to any.
    void close_own() {
        if (this_thread.open_batches != 0 || this_thread.has_shared_batches) [[unlikely]]
            close_own_listed();
    }

    /// Flushes the batches of all threads.
    void flush_all() {
        if (count_.load(std::memory_order_relaxed) != 0) [[unlikely]]
            flush_listed();
    }

    /// Flushes all batches, and shuts those that had nothing new.
    Ticker::Need tick();

private:
    void close_own_listed();
    void flush_listed();

    // The caller holds `lock_`:
    void remove(Batch& batch);
    void remove_and_shut(Batch& batch);

    Engine& engine_;
    utils::SpinLock lock_;  // guards `listed_`; a batch's lock is taken under it
    std::vector<Batch*> listed_;
    std::atomic<std::size_t> count_ = 0;  // the size of `listed_`, for a check without the lock
};

}  // namespace tenon::base
