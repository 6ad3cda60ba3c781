#pragma once

#include "base/p2p/completion.hpp"
#include "base/rma/am_rma_origin.hpp"
#include "utils/spin_lock.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

namespace tenon::base {

/// The puts, gets and atomics to one rank that its transport has accepted, and that are not known to have taken effect;
/// and the signals that wait for them. Any thread may call it.
///
///   get     started -> done
///   write   started -> unflushed -> flushing -> done
///   signal  held -> done, as an active message, once the operations that it follows are done
///
/// A write is flushed only when something waits for it, or many accesses have had to look at it. A transfer that the
/// transport declines after it has started continues as active messages.
class NativeOperations final : DeferredSender {
public:
    enum class State : std::uint8_t { started, declined, unflushed, flushing, held, done };
    using Serial = std::uint64_t;

    struct Operation {
        /// Whether it must take effect before a later access to that range.
        [[nodiscard]] bool precedes(const Block& other, bool other_writes) const {
            return (writes || other_writes) && range.overlaps(other);
        }
        [[nodiscard]] bool is_in(RmaContext other) const { return other == all_contexts || other == context; }

        State state;
        Block range;
        bool writes;
        RmaContext context;
        std::unique_ptr<Completion> completion = nullptr;  ///< of one that is `started`
        std::span<std::byte> local = {};                   ///< its buffer, which a put only reads
        tenon_atomic signal = {};                          ///< of one that is `held`
        Serial serial = 0;
        bool is_awaited = false;
    };

    /// The rank is in `active` while there is any operation.
    NativeOperations(Endpoint& peer, AmRmaOrigin& am_origin, AmDispatcher& am_dispatcher, Engine& engine,
                     ActiveList<int>& active)
        : peer_(peer),
          am_origin_(am_origin),
          am_dispatcher_(am_dispatcher),
          engine_(engine),
          active_(active),
          flush_(engine) {}
    NativeOperations(const NativeOperations&) = delete;
    NativeOperations& operator=(const NativeOperations&) = delete;
    ~NativeOperations() { am_dispatcher_.deferred().remove(this); }

    [[nodiscard]] bool is_empty() const { return count_.load(std::memory_order_acquire) == 0; }

    /// The serial number of the newest operation.
    [[nodiscard]] Serial newest() const { return newest_.load(std::memory_order_relaxed); }

    /// Waits while there are too many operations. Call it before starting one.
    void await_room();
    void add(Operation operation);

    /// Holds the signal until the earlier writes of its context, and the earlier accesses to its word, are done.
    /// Returns false, and does nothing, if there are none.
    bool hold(const PutSignal& signal, RmaContext context);

    /// Advances the operations up to that number for which `selects` is true. Returns true once they are done.
    template <class Selects>
    bool test(Serial up_to, Selects selects) {
        if (is_empty()) return true;
        const auto is_selected = [&](const Operation& one) { return one.serial <= up_to && selects(one); };
        const std::scoped_lock lock(lock_);
        if (!mark_awaited(is_selected)) {
            if (++fruitless_scans_ % scans_until_flush == 0) advance_all();
            return true;
        }
        advance();
        return std::ranges::none_of(operations_, is_selected);
    }

    /// Waits until the operations so far for which `selects` is true are done.
    template <class Selects>
    void await(Selects selects) {
        if (!is_empty()) engine_.wait({Activity::transfer}, [&, up_to = newest()] { return test(up_to, selects); });
    }

private:
    /// Every access scans the list, so one that has been scanned this often is worth emptying.
    static constexpr unsigned scans_until_flush = 64;

    bool send_ready() override;

    // The caller holds `lock_`:

    /// Returns false if none is selected.
    template <class Selects>
    bool mark_awaited(Selects selects) {
        bool any = false;
        for (Operation& one : operations_) {
            if (selects(one)) any = one.is_awaited = true;
        }
        return any;
    }
    void append(Operation operation);
    void advance();
    void advance_all();
    void advance_transfer(Operation& operation);
    void advance_flush();
    void release_signals();

    Endpoint& peer_;
    AmRmaOrigin& am_origin_;
    AmDispatcher& am_dispatcher_;
    Engine& engine_;
    ActiveList<int>& active_;

    // Guards the members below, of which the atomic ones are also read without it. It comes after the ReceiveLoop's
    // lock. The lock of the AmRmaOrigin's batch, and those inside the transport, are taken under it.
    utils::SpinLock lock_;
    std::list<Operation> operations_;     // oldest first
    std::atomic<std::size_t> count_ = 0;  // stored with release, after a get's completion has been seen
    std::atomic<Serial> newest_ = 0;
    std::size_t held_signals_ = 0;
    unsigned fruitless_scans_ = 0;  // since the last operation was added
    Completion flush_;
};

}  // namespace tenon::base
