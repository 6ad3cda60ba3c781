#pragma once

#include "components/common/network/rma_engine.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/mca/transport.hpp>

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

namespace tenon::network {

/// The transport.h interface on top of `transport_links` rails. A network component derives from it, and supplies the
/// function that opens a rail. Messages go to the MsgSequencer, and puts, gets and atomics to the RmaEngine.
class Transport : Rail::Listener {
public:
    using Open = std::function<std::unique_ptr<Rail>(const Rail::Setup&)>;

    struct Endpoint {
        int rank;
    };

    /// Makes the job's token.
    static std::size_t prepare_job(mca::Host host, std::span<std::byte> room);

    Transport(mca::Host host, tenon_transport_traits& traits, const Open& open);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    virtual ~Transport();

    Endpoint& connect(int rank) {
        const std::scoped_lock lock(lock_);
        return endpoints_.emplace_back(Endpoint{rank});
    }

    // A system call leaves the branch predictor and the caches cold, so each further function call on a message's path
    // costs tens of nanoseconds. `send`, `receive` and `consume` are therefore inline, with all that they need for an
    // ordinary message.

    [[gnu::flatten]] bool send(Endpoint& endpoint, std::uint64_t tag, utils::Bytes payload) {
        const Guard guard(*this);
        return is_running() && sequencer_.send(endpoint.rank, tag, payload);
    }

    [[gnu::flatten]] tenon_status receive(tenon_message& message) {
        // After the last queued message, return once without polling the network. The caller then acts on that message
        // before it pays for another system call.
        if (std::exchange(is_drained_, false)) return TENON_RETRY;
        const Guard guard(*this);
        free_consumed();
        bool has_worked = false;
        if (is_running()) [[likely]] {
            has_worked = !sequencer_.has_arrivals() && progress();
            if (sequencer_.receive(message)) {
                is_drained_ = sequencer_.was_last();
                return TENON_OK;
            }
        }
        if (connections_.check_failures()) [[unlikely]]
            halt_rails();
        return has_worked ? TENON_PENDING : TENON_RETRY;
    }

    /// Only marks the packet, and takes no lock. The next poll of the network, or `prepare_sleep`, frees it, so that a
    /// reply to the message does not wait for that.
    void consume() { is_consumed_.store(true, std::memory_order_release); }

    void register_region(tenon_region& region);
    void deregister_region(tenon_region& region);
    tenon_remote attach(Endpoint& endpoint, utils::Bytes key);
    void detach(tenon_remote& remote);

    tenon_status put(const tenon_remote& remote, std::uint64_t offset, utils::Bytes source,
                     tenon_completion& completion);
    tenon_status get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                     tenon_completion& completion);
    tenon_status atomic(const tenon_remote& remote, std::uint64_t offset, const tenon_atomic& atomic,
                        tenon_completion& completion);
    tenon_status flush(Endpoint* endpoint, tenon_completion& completion);

    tenon_status prepare_sleep(int& descriptor);
    void halt();

private:
    /// Holds `lock_` for a scope. After unlocking, it releases the regions of the transfers that have ended.
    class Guard {
    public:
        explicit Guard(Transport& transport) : transport_(transport) { transport.lock_.lock(); }
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
        ~Guard() { transport_.rma_.has_finished_regions() ? unlock_and_release_regions() : transport_.lock_.unlock(); }

    private:
        [[gnu::cold]] void unlock_and_release_regions() noexcept;

        Transport& transport_;
    };

    void finish(Rail::OpContext& op) noexcept override;
    void fail(int rank, const std::string& reason) noexcept override { connections_.fail(rank, reason); }

    Rails open_rails(const Open& open);
    tenon_status start(const RmaEngine::Request& request, tenon_completion& completion);

    // These four need `lock_`.
    [[nodiscard]] bool is_running() const { return !is_halted_ && !connections_.has_failed(); }
    bool progress() {
        bool has_worked = false;
        for (const auto& rail : rails_) has_worked |= rail->progress();
        rma_.post_waiting();
        return has_worked;
    }
    void free_consumed() {
        if (!is_consumed_.load(std::memory_order_acquire)) return;
        is_consumed_.store(false, std::memory_order_relaxed);
        sequencer_.consume();
    }
    void halt_rails() noexcept;

    mca::Host host_;
    bool is_drained_ = false;  // only the thread in `receive` uses it
    /// `consume` sets it, and `free_consumed` clears it under the lock. The release and acquire keep the receiver's
    /// reads of the packet ahead of the buffer's reuse.
    std::atomic<bool> is_consumed_ = false;

    /// Guards the members below and all calls into the network library, except Rail::has_atomic. The rcache registers
    /// memory with its own lock held, so nothing may call the rcache under this lock. Completion callbacks and calls to
    /// the host do run under it; the host's `may_be_stopped` takes the failure detector's lock, and may block.
    utils::SpinLock lock_;
    Rails rails_;
    ConnectionTable connections_;
    BufferPool pool_;
    MsgSequencer sequencer_;
    RmaEngine rma_;
    utils::FileDescriptor all_descriptors_;  // an epoll set of the rails' descriptors, if there are several rails
    std::deque<Endpoint> endpoints_;
    bool is_halted_ = false;
};

}  // namespace tenon::network
