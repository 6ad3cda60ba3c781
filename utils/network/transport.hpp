#pragma once

#include "utils/file_descriptor.hpp"
#include "utils/network/access.hpp"

#include <tenon/mca/transport.hpp>

#include <deque>
#include <functional>
#include <mutex>

namespace tenon::network {

/// A whole transport, made of `transport_links` links. A component derives from it, and says how to open one.
class Transport : Link::Listener {
public:
    using Open = std::function<std::unique_ptr<Link>(const Link::Setup&)>;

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

    bool send(Endpoint& endpoint, std::uint64_t tag, utils::Bytes payload);
    tenon_status receive(tenon_message& message);
    void consume();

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
    class Turn;

    void finish(Link::Step& step) noexcept override;
    void fail(int rank, const std::string& reason) noexcept override { contacts_.fail(rank, reason); }

    Links open_links(const Open& open);
    tenon_status start(const Access::Request& request, tenon_completion& completion);

    // Under the lock:
    [[nodiscard]] bool is_running() const { return !is_halted_ && !contacts_.has_failed(); }
    bool progress();
    void halt_links() noexcept;

    mca::Host host_;
    std::mutex lock_;  // of all below, and of the library
    Links links_;
    Contacts contacts_;
    BufferPool pool_;
    Post post_;
    Access access_;
    utils::FileDescriptor all_descriptors_;  // an epoll set, if there are several
    std::deque<Endpoint> endpoints_;
    bool has_just_received_ = false;
    bool is_halted_ = false;
};

}  // namespace tenon::network
