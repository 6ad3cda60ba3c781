#pragma once

#include "base/p2p/am_dispatcher.hpp"
#include "base/p2p/rendezvous.hpp"
#include "base/p2p/two_sided.hpp"
#include "base/progress/engine.hpp"

#include <array>
#include <cstddef>
#include <exception>
#include <mutex>

namespace tenon::base {

/// The layer whose packets are handled by the program's own code, which must not run under the ReceiveLoop's lock.
/// Implemented by MailboxTable. The caller holds that lock, unless noted.
class HandlerTable {
public:
    /// Latency matters most for a small message that arrives when nothing else is pending. Such a message is copied
    /// into this, on the stack, and is handled at once instead of being queued.
    struct Immediate {
        void* inbox = nullptr;  ///< null unless it holds a message
        int source;
        std::size_t size;
        std::array<std::byte, 512> bytes;
    };

    /// Queues the packet, or puts it into `immediate` if that is not null.
    virtual void deliver(const Packet& packet, Immediate* immediate) = 0;

    /// The caller holds no lock.
    virtual void handle(const Immediate& immediate) = 0;

    /// Whether `handle_queued` and `send_queued` have nothing to do.
    [[nodiscard]] virtual bool is_quiet() const = 0;

    /// Releases the lock, and runs one mailbox's handler. Returns false if none was due.
    virtual bool handle_queued(std::unique_lock<utils::SpinLock>& lock) = 0;

    /// `has_unsent` needs no lock. `send_queued` returns false if nothing has left.
    [[nodiscard]] virtual bool has_unsent() const = 0;
    virtual bool send_queued() = 0;

protected:
    ~HandlerTable() = default;
};

/// What a poll does for messages: it takes every incoming packet from the transports and passes it on, retries the
/// sends that are queued, advances the rendezvous, and has mailboxes' handlers run.
class ReceiveLoop final : public MessageProgress {
public:
    ReceiveLoop(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, TwoSided& two_sided, Engine& engine);
    ReceiveLoop(const ReceiveLoop&) = delete;
    ReceiveLoop& operator=(const ReceiveLoop&) = delete;
    ~ReceiveLoop() = default;

    /// Called during start-up, before the first poll.
    void attach(HandlerTable& handlers) { handlers_ = &handlers; }

    /// Lets one thread receive at a time. Polls only try to take it, and return if it is busy. It is released before a
    /// handler runs, and before a rendezvous copies its data.
    ///
    /// AmDispatcher's receivers run under it, so they take their locks after it. A team's lock may be held when a poll
    /// tries this one.
    [[nodiscard]] utils::SpinLock& lock() { return lock_; }

    bool poll(unsigned attempts) override;
    bool receive_packets() override;
    void receive_one(Interceptor interceptor) override;
    void end_streams() noexcept override;
    Ticker::Need tick() override;
    void halt() noexcept override;
    [[nodiscard]] bool has_futures() const override { return two_sided_.has_futures(); }
    void fail_requests(const std::exception_ptr& error) noexcept override { two_sided_.fail(error); }

private:
    [[nodiscard]] bool has_own_unsent() const {
        return am_dispatcher_.has_queued() || two_sided_.sender().has_queued();
    }
    [[nodiscard]] bool has_unsent() const { return has_own_unsent() || handlers_->has_unsent(); }
    bool advance_rendezvous() { return rendezvous_.is_busy() && rendezvous_.advance(); }

    // The caller holds `lock_`:
    bool serve_queues(std::unique_lock<utils::SpinLock>& lock);
    bool move_packets();
    bool send_queued();

    AmDispatcher& am_dispatcher_;
    Rendezvous& rendezvous_;
    TwoSided& two_sided_;
    Engine& engine_;
    HandlerTable* handlers_ = nullptr;
    utils::SpinLock lock_;
};

}  // namespace tenon::base
