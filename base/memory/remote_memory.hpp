#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/memory/heap.hpp"
#include "base/node/board.hpp"
#include "base/peers/completion.hpp"
#include "base/peers/messenger.hpp"

#include <tenon/mca/team.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::base {

/// The other ranks' heaps, each attached on first use. Ranks are the world's, and offsets count from a heap's start.
class RemoteMemory {
public:
    /// Publishes this rank's keys, so a fence must follow.
    RemoteMemory(Heap& heap, Bootstrap& bootstrap, Peers& peers, Messenger& messenger, Engine& engine, Board& board);

    /// Null if the rank's transport does not map its heap.
    std::byte* mapped(int rank) {
        std::byte* heap = mappings_[static_cast<std::size_t>(rank)].load(std::memory_order_acquire);
        return heap != nullptr ? heap : attach(rank).mapped();
    }

    void put(int rank, std::size_t offset, utils::Bytes source);
    void get(int rank, std::size_t offset, std::span<std::byte> target);
    void atomic(int rank, std::size_t offset, const tenon_atomic& atomic);

    /// For transfers that must not wait.
    const framework::Transport::Remote& attach(int rank);

    /// Raises the flag at `offset`, and wakes the rank. It never waits, and `flush` does not cover it.
    void signal(int rank, std::size_t offset, std::uint64_t value) {
        if (std::byte* heap = mapped(rank)) [[likely]] {
            raise_flag(heap + offset, value);
            board_.wake(rank);
        } else {
            send_signal(rank, offset, value);
        }
    }

    /// `flush_transports`, for a caller that must not wait.
    class Flush {
    public:
        explicit Flush(RemoteMemory& memory) : transports_(memory.peers_.transports()), completion_(memory.engine_) {}

        bool test();

    private:
        std::span<const std::unique_ptr<framework::Transport>> transports_;  // those that are left
        Completion completion_;
    };

    [[nodiscard]] bool needs_flush() const { return has_unmapped_.load(std::memory_order_relaxed); }

    /// Completes what has gone through a transport. Inline stores need no more than a release after them.
    void flush_transports() {
        if (needs_flush()) [[unlikely]]
            flush_all_transports();
    }
    void flush_transport_of(int rank);

private:
    static void raise_flag(std::byte* at, std::uint64_t value) {
        std::atomic_ref(reinterpret_cast<tenon_flag*>(at)->value).store(value, std::memory_order_release);
    }

    void send_signal(int rank, std::size_t offset, std::uint64_t value);
    void receive_signal(const Packet& packet);
    void flush_all_transports();

    template <class Start>
    void through_transport(int rank, const char* entry, Start start);

    Heap& heap_;
    Bootstrap& bootstrap_;
    Peers& peers_;
    Messenger& messenger_;
    Engine& engine_;
    Board& board_;
    std::vector<framework::Transport::Region> exposed_;
    std::vector<std::atomic<std::byte*>> mappings_;
    std::atomic<bool> has_unmapped_ = false;
    std::mutex mutex_;
    std::vector<std::unique_ptr<framework::Transport::Remote>> remotes_;
};

}  // namespace tenon::base
