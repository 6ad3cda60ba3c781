#pragma once

#include "components/common/network/rma_engine.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/spin_lock.hpp"

#include <tenon/mca/transport.hpp>

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

namespace tenon::network {

/// A whole transport, made of `transport_links` links. A component derives from it, and says how to open one.
class Transport : Rail::Listener {
public:
    using Open = std::function<std::unique_ptr<Rail>(const Rail::Setup&)>;

    struct Endpoint {
        int rank;
    };

    static std::size_t prepare_job(mca::Host host, std::span<std::byte> room);

    Transport(mca::Host host, tenon_transport_traits& traits, const Open& open);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    virtual ~Transport();

    Endpoint& connect(int rank) {
        const std::scoped_lock lock(lock_);
        return endpoints_.emplace_back(Endpoint{rank});
    }

    // A system call leaves the branch predictor and the caches cold, so that each further function on a message's way
    // costs tens of nanoseconds. These three are therefore inline, with all that they need for an ordinary message.

    [[gnu::flatten]] bool send(Endpoint& endpoint, std::uint64_t tag, utils::Bytes payload) {
        const Guard turn(*this);
        return is_running() && post_.send(endpoint.rank, tag, payload);
    }

    [[gnu::flatten]] tenon_status receive(tenon_message& message) {
        // A caller that looks for more right after a message should first act on that one, and so gets no system call.
        if (std::exchange(has_run_dry_, false)) return TENON_RETRY;
        const Guard turn(*this);
        free_consumed();
        bool has_worked = false;
        if (is_running()) [[likely]] {
            has_worked = !post_.has_arrivals() && progress();
            if (post_.receive(message)) {
                has_run_dry_ = post_.was_last();
                return TENON_OK;
            }
        }
        if (contacts_.review()) [[unlikely]]
            halt_links();
        return has_worked ? TENON_PENDING : TENON_RETRY;
    }

    /// The packet is freed by the next look at the network, when any answer to it has left.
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
    /// Holds the lock, and afterwards releases the regions of the transfers that have ended meanwhile.
    class Guard {
    public:
        explicit Guard(Transport& transport) : transport_(transport) { transport.lock_.lock(); }
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
        ~Guard() { transport_.access_.has_spent() ? end_with_spent_regions() : transport_.lock_.unlock(); }

    private:
        [[gnu::cold]] void end_with_spent_regions() noexcept;

        Transport& transport_;
    };

    void finish(Rail::OpContext& step) noexcept override;
    void fail(int rank, const std::string& reason) noexcept override { contacts_.fail(rank, reason); }

    Links open_links(const Open& open);
    tenon_status start(const RmaEngine::Request& request, tenon_completion& completion);

    // Under the lock:
    [[nodiscard]] bool is_running() const { return !is_halted_ && !contacts_.has_failed(); }
    bool progress() {
        bool has_worked = false;
        for (const auto& link : links_) has_worked |= link->progress();
        access_.post_waiting();
        return has_worked;
    }
    void free_consumed() {
        if (!is_consumed_.load(std::memory_order_acquire)) return;
        is_consumed_.store(false, std::memory_order_relaxed);
        post_.consume();
    }
    void halt_links() noexcept;

    mca::Host host_;
    bool has_run_dry_ = false;  // it belongs to the thread that receives
    std::atomic<bool> is_consumed_ = false;
    utils::SpinLock lock_;  // of all below, and of the library
    Links links_;
    ConnectionTable contacts_;
    BufferPool pool_;
    MsgSequencer post_;
    RmaEngine access_;
    utils::FileDescriptor all_descriptors_;  // an epoll set, if there are several
    std::deque<Endpoint> endpoints_;
    bool is_halted_ = false;
};

}  // namespace tenon::network
