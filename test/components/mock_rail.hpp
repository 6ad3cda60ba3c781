// A rail between transports in one process, which can hold a thread inside any of its calls.
#pragma once

#include "components/common/network/rail.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace tenon::network {

template <class Condition>
bool eventually(Condition is_met) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!is_met()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::yield();
    }
    return true;
}

/// Holds the first thread that passes it, until it is opened.
class Gate {
public:
    void pass() {
        if (is_reached_.exchange(true)) return;
        EXPECT_EQ(opened_.wait_for(std::chrono::seconds(30)), std::future_status::ready)
            << "another thread has waited for the one that is held";
    }
    [[nodiscard]] bool await_thread() const {
        return eventually([this] { return is_reached_.load(); });
    }
    void open() { opening_.set_value(); }

private:
    std::atomic<bool> is_reached_ = false;
    std::promise<void> opening_;
    std::future<void> opened_ = opening_.get_future();
};

/// Completes every operation in a later `progress`. Its address, like its remote keys, is a pointer.
class MockRail final : public Rail {
public:
    explicit MockRail(const Setup& setup) : listener_(setup.listener) {
        caps_.address = std::to_string(reinterpret_cast<std::uintptr_t>(this));
    }

    void listen(std::span<const Local> /*buffers*/) override {}

    std::unique_ptr<Peer> connect(int rank, const std::string& address) override {
        enter("connect", rank);
        auto peer = std::make_unique<Destination>();
        peer->rail = pointer_in<MockRail>(address);
        return peer;
    }

    Posted send(Peer& peer, const Local& packet, OpContext& op) override {
        return post("send", op, [to = static_cast<Destination&>(peer).rail, packet] {
            const std::scoped_lock lock(to->mutex_);
            to->inbox_.emplace_back(packet.bytes.begin(), packet.bytes.end());
        });
    }

    std::unique_ptr<Memory> register_memory(std::span<std::byte> bytes) override {
        enter("register", -1);
        auto memory = std::make_unique<Memory>();
        memory->key = std::to_string(reinterpret_cast<std::uintptr_t>(bytes.data()));
        return memory;
    }

    std::unique_ptr<RemoteKey> attach(Peer& /*peer*/, utils::Bytes key) override {
        auto target = std::make_unique<Target>();
        target->start = pointer_in<std::byte>({reinterpret_cast<const char*>(key.data()), key.size()});
        return target;
    }

    Posted put(RemoteKey& rkey, std::uint64_t offset, const Local& source, OpContext& op) override {
        return post("put", op, [=, &rkey] { utils::copy_bytes(start_of(rkey) + offset, source.bytes); });
    }
    Posted get(RemoteKey& rkey, std::uint64_t offset, const Local& target, OpContext& op) override {
        return post("get", op, [=, &rkey] {
            utils::copy_bytes(target.bytes.data(), {start_of(rkey) + offset, target.bytes.size()});
        });
    }
    Posted atomic(RemoteKey& /*rkey*/, std::uint64_t /*offset*/, const tenon_atomic& /*atomic*/,
                  const Local& /*values*/, OpContext& /*op*/) override {
        return Posted::retry;
    }
    [[nodiscard]] bool has_atomic(const tenon_atomic& /*atomic*/) const override { return false; }

    bool progress() override {
        enter("progress", -1);
        std::unique_lock lock(mutex_);
        for (; !inbox_.empty(); inbox_.pop_front()) arrivals_.push_back({packets_.emplace_back(inbox_.front())});
        const auto posted = std::exchange(posted_, {});
        lock.unlock();
        for (const auto& [op, action] : posted) {
            action();
            listener_.finish(*op);
        }
        return !posted.empty();
    }

    [[nodiscard]] int descriptor() const override { return 0; }
    bool arm() override { return !progress(); }
    void halt() noexcept override { is_halted = true; }

    std::function<void(const std::string& call, int rank)> on_call = [](const auto& /*call*/, int /*rank*/) {};
    std::atomic<int> full_for = -1;  ///< a rank for which it has no room
    std::atomic<bool> is_halted = false;

private:
    struct Destination : Peer {
        MockRail* rail = nullptr;
    };
    struct Target : RemoteKey {
        std::byte* start = nullptr;
    };

    template <class T>
    static T* pointer_in(const std::string& text) {
        return std::bit_cast<T*>(static_cast<std::uintptr_t>(std::stoull(text)));
    }
    static std::byte* start_of(RemoteKey& rkey) { return static_cast<Target&>(rkey).start; }

    void release(const RecvCompletion& /*arrival*/) override { packets_.pop_front(); }

    void enter(const char* call, int rank) const {
        on_call(call, rank);
        EXPECT_FALSE(is_halted) << call;
    }

    // The operation can finish while its thread is still held, as it can in a library.
    Posted post(const char* call, OpContext& op, std::function<void()> action) {
        const int rank = op.rank;
        if (rank == full_for) return Posted::retry;
        std::unique_lock lock(mutex_);
        posted_.emplace_back(&op, std::move(action));
        lock.unlock();
        enter(call, rank);
        return Posted::pending;
    }

    Listener& listener_;
    std::deque<std::vector<std::byte>> packets_;  // those of `arrivals_`
    std::mutex mutex_;                            // guards the next two
    std::deque<std::vector<std::byte>> inbox_;
    std::vector<std::pair<OpContext*, std::function<void()>>> posted_;
};

}  // namespace tenon::network
