#pragma once

#include "components/common/network/msg_sequencer.hpp"
#include "components/common/network/rma_engine.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/shared_access.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/mca/transport.hpp>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

namespace tenon::network {

/// The transport.h interface on top of `transport_links` rails. A network component derives from it, and supplies the
/// function that opens a rail. Messages go to the MsgSequencer, and puts, gets and atomics to the RmaEngine.
///
/// A thread that sends, puts, gets or flushes holds only that peer's Connection::lock while it is in the library. The
/// polling thread, which is the one that holds `poll_lock_`, waits for no such thread. The locks, in order:
///
///   poll_lock_, Connection::lock, BufferPool::growth_mutex_ or the rcache's, memory_mutex_, a rail's own, the leaves
class Transport : Rail::Listener {
public:
    using Open = std::function<std::unique_ptr<Rail>(const Rail::Setup&)>;
    using Endpoint = Connection;

    static std::size_t prepare_job(mca::Host /*host*/, std::span<std::byte> room) { return make_job_token(room); }

    Transport(mca::Host host, tenon_transport_traits& traits, const Open& open);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    virtual ~Transport();

    Endpoint& connect(int rank) { return connections_[rank]; }

    // A system call leaves the branch predictor and the caches cold, so each further function call on a message's path
    // costs tens of nanoseconds. `send`, `receive` and `consume` are therefore inline, with all that they need for an
    // ordinary message.

    [[gnu::flatten]] bool send(Endpoint& endpoint, std::uint64_t tag, utils::Bytes payload) {
        const Posting posting(endpoint);
        return is_running() && sequencer_.send(endpoint, tag, payload);
    }

    [[gnu::flatten]] tenon_status receive(tenon_message& message) {
        // After the last queued message, return once without polling the network. The caller then acts on that message
        // before it pays for another system call.
        if (std::exchange(is_drained_, false)) return TENON_RETRY;
        const std::scoped_lock lock(poll_lock_);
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
    static void detach(tenon_remote& remote);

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
    /// Holds a connection's lock while an operation is posted, and then issues a fence. The operation may leave work
    /// that no descriptor signals, so the host next checks whether its progress thread sleeps. `prepare_sleep` begins
    /// with a fence too, and so either it sees the work, or this thread sees that the other has said that it sleeps.
    class Posting {
    public:
        explicit Posting(Connection& connection) : connection_(connection) { connection.lock.lock(); }
        Posting(const Posting&) = delete;
        Posting& operator=(const Posting&) = delete;
        ~Posting() {
            connection_.lock.unlock();
            utils::drain_stores();
        }

    private:
        Connection& connection_;
    };

    void finish(Rail::OpContext& op) noexcept override;
    void fail(int rank, const std::string& reason) noexcept override { connections_.fail(rank, reason); }
    void exhaust(const std::string& reason) noexcept override { connections_.fail_here(reason); }

    Rails open_rails(const Open& open);
    tenon_status start(const RmaEngine::Request& request, tenon_completion& completion);

    /// A thread that finds it true under any of the locks may call the rails until it unlocks.
    [[nodiscard]] bool is_running() const { return !is_halted_ && !connections_.has_failed(); }

    // These three need `poll_lock_`.
    bool progress() {
        bool has_worked = false;
        for (const auto& rail : rails_) has_worked |= rail->progress();
        return rma_.progress() || has_worked;
    }
    void free_consumed() {
        if (!is_consumed_.load(std::memory_order_acquire)) return;
        is_consumed_.store(false, std::memory_order_relaxed);
        sequencer_.consume();
    }
    void halt_rails() noexcept;

    mca::Host host_;
    std::atomic<bool> is_halted_ = false;  // set under `poll_lock_`

    /// Serialises the rails' calls that register and deregister memory. The rcache makes those with its own lock held,
    /// so nothing may call the rcache under this one.
    std::mutex memory_mutex_;
    Rails rails_;
    ConnectionTable connections_;
    BufferPool pool_;
    MsgSequencer sequencer_;
    RmaEngine rma_;
    utils::FileDescriptor all_descriptors_;  // an epoll set of the rails' descriptors, if there are several rails

    /// Serialises `receive`, `prepare_sleep` and `halt`, and so guards all that only the polling thread uses.
    alignas(utils::false_sharing_size) utils::SpinLock poll_lock_;
    bool is_drained_ = false;  // only the thread in `receive` uses it
    /// `consume` sets it, and `free_consumed` clears it under the lock. The release and acquire keep the receiver's
    /// reads of the packet ahead of the buffer's reuse.
    std::atomic<bool> is_consumed_ = false;
};

}  // namespace tenon::network
