#include "components/common/network/transport.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace tenon::network {
namespace {

std::size_t size_in(mca::Host host, const char* parameter) {
    return static_cast<std::size_t>(host.parameter(parameter).integer);
}

const Attachment& attachment_of(const tenon_remote& remote) { return *static_cast<Attachment*>(remote.handle); }

utils::FileDescriptor join_descriptors(const Rails& rails) {
    if (rails.size() == 1) return {};
    utils::FileDescriptor set(::epoll_create1(EPOLL_CLOEXEC));
    for (const auto& rail : rails) {
        epoll_event event{.events = EPOLLIN, .data = {}};
        if (::epoll_ctl(set.get(), EPOLL_CTL_ADD, rail->descriptor(), &event) != 0) return {};
    }
    return set;
}

}  // namespace

Transport::Transport(mca::Host host, tenon_transport_traits& traits, const Open& open)
    : host_(host),
      rails_(open_rails(open)),
      connections_(host),
      pool_(std::min(size_in(host, "transport_message_size") + sizeof(MsgSequencer::Header),
                     rails_.front()->caps().largest_message),
            size_in(host, "transport_pool_size"),
            [this](std::span<std::byte> slab) {
                const std::scoped_lock lock(memory_mutex_);
                return rails_.front()->register_memory(slab);
            }),
      sequencer_(host, *rails_.front(), connections_, pool_),
      rma_(host, rails_, connections_, pool_),
      all_descriptors_(join_descriptors(rails_)) {
    traits.flags = TENON_TRANSPORT_CROSSES_NODES | TENON_TRANSPORT_REACHES_ALL;
    if (rails_.front()->caps().has_coherent_atomics) traits.flags |= TENON_TRANSPORT_COHERENT_ATOMICS;
    traits.largest_message = pool_.buffer_size() - sizeof(MsgSequencer::Header);
    traits.eager_size = traits.largest_message;
    connections_.publish(rails_);
}

Transport::~Transport() { halt(); }

Rails Transport::open_rails(const Open& open) {
    const std::string include = host_.parameter("transport_if_include").text;
    const AllowedInterfaces allowed = allowed_interfaces(host_);
    Rails rails;
    for (std::size_t index = 0; index < size_in(host_, "transport_links"); ++index) {
        rails.push_back(open({.host = host_,
                              .listener = *this,
                              .index = index,
                              .interfaces = allowed.interfaces,
                              .why_no_interface = allowed.why_none,
                              .is_interface_named = !include.empty()}));
        host_.log_detail("link " + std::to_string(index) + " is " + rails.back()->caps().kind + " on " +
                         rails.back()->caps().location);
    }
    return rails;
}

void Transport::finish(Rail::OpContext& op) noexcept {
    auto& owned = static_cast<OwnedOpContext&>(op);
    owned.is_buffer ? pool_.give_back(static_cast<BufferPool::Buffer&>(owned)) : rma_.finish(owned);
}

void Transport::register_region(tenon_region& region) {
    const std::scoped_lock lock(memory_mutex_);
    if (is_halted_) throw mca::Declined("the job is over");
    Registration* const registration =
        rma_.register_memory({static_cast<std::byte*>(region.address), region.size}).release();
    region.handle = registration;
    region.key = registration->key.data();
    region.key_size = registration->key.size();
}

void Transport::deregister_region(tenon_region& region) {
    const std::scoped_lock lock(memory_mutex_);
    delete static_cast<Registration*>(region.handle);
}

tenon_remote Transport::attach(Endpoint& endpoint, utils::Bytes key) {
    if (endpoint.rank == host_.job().rank) throw mca::Declined("the memory is this rank's own");
    const Posting posting(endpoint);
    if (!is_running()) throw mca::Declined("the job is over");
    return {.handle = rma_.attach(endpoint, key).release(), .mapped = nullptr};
}

void Transport::detach(tenon_remote& remote) { delete static_cast<Attachment*>(remote.handle); }

tenon_status Transport::put(const tenon_remote& remote, std::uint64_t offset, utils::Bytes source,
                            tenon_completion& completion) {
    return start(
        {RmaEngine::Kind::put, attachment_of(remote), offset, {const_cast<std::byte*>(source.data()), source.size()}},
        completion);
}

tenon_status Transport::get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                            tenon_completion& completion) {
    return start({RmaEngine::Kind::get, attachment_of(remote), offset, target}, completion);
}

tenon_status Transport::atomic(const tenon_remote& remote, std::uint64_t offset, const tenon_atomic& atomic,
                               tenon_completion& completion) {
    if (!rails_.front()->has_atomic(atomic)) throw mca::Declined("the library lacks that atomic");
    return start({RmaEngine::Kind::atomic, attachment_of(remote), offset, {}, atomic}, completion);
}

tenon_status Transport::start(const RmaEngine::Request& request, tenon_completion& completion) {
    const auto release = [this](tenon_region* unused) { host_.release_region(unused); };
    std::unique_ptr<tenon_region, decltype(release)> region(nullptr, release);
    try {
        if (rma_.needs_region(request)) region.reset(host_.acquire_region(request.local.data(), request.local.size()));
    } catch (const mca::HostFailure& failure) {
        return failure.status() == TENON_NO_MEMORY ? TENON_DECLINED : failure.status();
    }
    const Posting posting(*request.remote.connection);
    if (!is_running()) return TENON_RETRY;
    const tenon_status status = rma_.start(request, region.get(), completion);
    std::ignore = region.release();
    return status;
}

tenon_status Transport::flush(Endpoint* endpoint, tenon_completion& completion) {
    if (endpoint == nullptr) {
        const bool must_wait = !is_running() || std::ranges::any_of(rails_, &Rail::is_connecting);
        return must_wait ? TENON_RETRY : rma_.flush_all(completion);
    }
    const std::scoped_lock lock(endpoint->lock);
    return is_running() ? rma_.flush(*endpoint, completion) : TENON_RETRY;
}

// It declines while anything is waiting for room in the library or for a connection's lock, because no descriptor
// signals the end of that.
tenon_status Transport::prepare_sleep(int& descriptor) {
    utils::drain_stores();  // see Posting
    const std::scoped_lock lock(poll_lock_);
    if (!is_running()) return TENON_DECLINED;
    free_consumed();
    if (sequencer_.has_work()) return TENON_RETRY;
    descriptor = rails_.size() == 1 ? rails_.front()->descriptor() : all_descriptors_.get();
    if (descriptor < 0 || sequencer_.has_backlog() || rma_.has_backlog()) return TENON_DECLINED;
    return std::ranges::all_of(rails_, [](const auto& rail) { return rail->arm(); }) ? TENON_OK : TENON_RETRY;
}

void Transport::halt() {
    const std::scoped_lock lock(poll_lock_);
    halt_rails();
}

// A thread that takes a lock after this has released it sees the flag, so no call is in the rails when they halt.
void Transport::halt_rails() noexcept {
    if (is_halted_.exchange(true)) return;
    connections_.await_lock_holders();
    {
        const std::scoped_lock lock(memory_mutex_);
        for (const auto& rail : rails_) rail->halt();
    }
    rma_.abandon();
    connections_.await_query();  // the host may end its services next
}

}  // namespace tenon::network
