#include "components/transport/tcp/transport.hpp"

#include "components/transport/tcp/linger.hpp"
#include "utils/shared_access.hpp"

#include <mutex>
#include <utility>

namespace tenon::tcp {
namespace {

constexpr std::size_t most_own_messages = 64;

struct RemoteRegion {
    Peer& peer;
    std::uint64_t key;
};

const RemoteRegion& region_of(const tenon_remote& remote) { return *static_cast<RemoteRegion*>(remote.handle); }

std::size_t size_in(mca::Host host, const char* parameter) {
    return static_cast<std::size_t>(host.parameter(parameter).integer);
}

}  // namespace

Transport::Transport(mca::Host host, tenon_transport_traits& traits)
    : host_(host),
      rank_(host.job().rank),
      connect_timeout_(host.parameter("transport_connect_timeout").integer),
      peers_(host.job().ranks, size_in(host, "transport_links")),
      monitor_(host),
      connector_(host, peers_, poller_, monitor_),
      sender_(peers_, poller_, connector_),
      receiver_(peers_, poller_, connector_, sender_, {regions_, size_in(host, "transport_message_size")}) {
    traits.flags = TENON_TRANSPORT_CROSSES_NODES | TENON_TRANSPORT_REACHES_ALL | TENON_TRANSPORT_FREE_REGISTRATION;
    traits.largest_message = size_in(host, "transport_message_size");
    traits.eager_size = eager_size;
    traits.largest_announced = largest_announced;
}

Transport::~Transport() {
    try {
        halt();
        if (lingers_) linger(peers_, connect_timeout_);
    } catch (const std::exception& error) {
        host_.table()->log(host_.table(), TENON_LOG_WARNING, error.what());
    }
}

// A system call leaves the branch predictor and the caches cold, so each further function call on a message's path
// costs tens of nanoseconds. These two are therefore flattened.
[[gnu::flatten]] bool Transport::send(Peer& peer, std::uint64_t tag, utils::Bytes message) {
    receiver_.note_send();
    return peer.rank == rank_ ? send_to_self(tag, message) : sender_.send(peer, tag, message);
}

// This rank's own messages and the network's alternate, so that neither starves.
[[gnu::flatten]] tenon_status Transport::receive(tenon_message& message) {
    const std::scoped_lock lock(poll_lock_);
    if (sender_.is_halted()) [[unlikely]]
        return TENON_RETRY;
    monitor_.check();
    if (!has_own_messages_.load(std::memory_order_relaxed)) [[likely]]
        return receiver_.receive(message);
    if (std::exchange(was_own_last_, false) && receiver_.receive(message) == TENON_OK) return TENON_OK;
    receive_from_self(message);
    return TENON_OK;
}

// No descriptor signals such a message, so the host next checks whether its progress thread sleeps. With the fences
// here and in `prepare_sleep`, either that sees the message, or this thread sees that the other sleeps.
[[gnu::noinline]] bool Transport::send_to_self(std::uint64_t tag, utils::Bytes message) {
    {
        const std::scoped_lock lock(own_lock_);
        if (own_messages_.size() >= most_own_messages || sender_.is_halted()) return false;
        own_messages_.push_back({tag, {message.begin(), message.end()}});
        has_own_messages_.store(true, std::memory_order_relaxed);
    }
    utils::drain_stores();
    host_.wake(rank_);
    return true;
}

[[gnu::noinline]] void Transport::receive_from_self(tenon_message& message) {
    const std::scoped_lock lock(own_lock_);
    own_message_ = std::move(own_messages_.front());
    own_messages_.pop_front();
    has_own_messages_.store(!own_messages_.empty(), std::memory_order_relaxed);
    was_own_last_ = true;
    message = {rank_, own_message_.tag, own_message_.bytes.data(), own_message_.bytes.size()};
}

tenon_status Transport::receive_data(Peer& peer, std::uint64_t id, std::byte* target, std::size_t size,
                                     tenon_completion* completion) {
    if (target == nullptr) {
        peer.receives.post(id, nullptr, size, nullptr);
        return TENON_OK;
    }
    return SharedCompletion::start(*completion, [&](const SharedCompletion::Ref& shared) {
        sender_.is_halted() ? shared->disarm() : peer.receives.post(id, target, size, shared);
    });
}

void Transport::cancel_data(Peer& peer, const tenon_completion& completion) {
    sender_.cancel(peer, completion);
    peer.receives.cancel(completion);
}

void Transport::register_region(tenon_region& region) {
    Region& added = regions_.add({static_cast<std::byte*>(region.address), region.size});
    region.handle = &added;
    region.key = &added.key();
    region.key_size = sizeof added.key();
}

tenon_remote Transport::attach(Peer& peer, utils::Bytes key) const {
    if (peer.rank == rank_) throw mca::Declined("the memory is this rank's own");
    return {.handle = new RemoteRegion{peer, utils::take<std::uint64_t>(key)}, .mapped = nullptr};
}

void Transport::detach(tenon_remote& remote) { delete &region_of(remote); }

tenon_status Transport::put(const tenon_remote& remote, std::uint64_t offset, utils::Bytes source,
                            tenon_completion& completion) {
    return sender_.put(region_of(remote).peer, region_of(remote).key, offset, source, completion);
}

tenon_status Transport::get(const tenon_remote& remote, std::uint64_t offset, std::span<std::byte> target,
                            tenon_completion& completion) {
    return sender_.get(region_of(remote).peer, region_of(remote).key, offset, target, completion);
}

tenon_status Transport::prepare_sleep(int& descriptor) {
    utils::drain_stores();  // see send_to_self
    const std::scoped_lock lock(poll_lock_);
    if (sender_.is_halted()) return TENON_DECLINED;
    descriptor = poller_.descriptor();
    return receiver_.prepare_sleep() && !has_own_messages_ ? TENON_OK : TENON_RETRY;
}

// The host may end its services after this.
void Transport::halt() {
    const std::scoped_lock lock(poll_lock_);
    if (sender_.is_halted()) return;
    lingers_ = !host_.has_failed();
    sender_.halt(lingers_);
    monitor_.await_query();
}

}  // namespace tenon::tcp
