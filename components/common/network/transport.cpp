#include "components/common/network/transport.hpp"

#include "utils/random_token.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <mutex>
#include <tuple>

namespace tenon::network {
namespace {

std::size_t size_in(mca::Host host, const char* parameter) {
    return static_cast<std::size_t>(host.parameter(parameter).integer);
}

const Attachment& attachment_of(const tenon_remote& remote) { return *static_cast<Attachment*>(remote.handle); }

std::string explain_lack(const std::vector<Interface>& all, const std::string& include, const std::string& exclude) {
    std::string text = "transport_if_include = '" + include + "' and transport_if_exclude = '" + exclude +
                       "' leave no interface that suits the job, of:";
    for (const Interface& one : all) text += ' ' + one.name + " (" + one.address.text() + ')';
    return text;
}

utils::FileDescriptor join_descriptors(const Links& links) {
    if (links.size() == 1) return {};
    utils::FileDescriptor set(::epoll_create1(EPOLL_CLOEXEC));
    for (const auto& link : links) {
        epoll_event event{.events = EPOLLIN, .data = {}};
        if (::epoll_ctl(set.get(), EPOLL_CTL_ADD, link->descriptor(), &event) != 0) return {};
    }
    return set;
}

}  // namespace

// The rcache may call the transport, so they are released without its lock.
void Transport::Guard::end_with_spent_regions() noexcept {
    const std::vector<tenon_region*> spent = transport_.access_.take_spent();
    transport_.lock_.unlock();
    for (tenon_region* region : spent) transport_.host_.release_region(region);
}

std::size_t Transport::prepare_job(mca::Host /*host*/, std::span<std::byte> room) {
    const std::uint64_t token = utils::random_token();
    utils::copy_bytes(room.data(), utils::bytes_of(token));
    return sizeof token;
}

Transport::Transport(mca::Host host, tenon_transport_traits& traits, const Open& open)
    : host_(host),
      links_(open_links(open)),
      contacts_(host),
      pool_(std::min(size_in(host, "transport_message_size") + sizeof(MsgSequencer::Header),
                     links_.front()->caps().largest_message),
            size_in(host, "transport_pool_size"),
            [this](std::span<std::byte> slab) { return links_.front()->register_memory(slab); }),
      post_(host, *links_.front(), contacts_, pool_),
      access_(host, links_, contacts_, pool_),
      all_descriptors_(join_descriptors(links_)) {
    traits.flags = TENON_TRANSPORT_CROSSES_NODES | TENON_TRANSPORT_REACHES_ALL;
    if (links_.front()->caps().has_coherent_atomics) traits.flags |= TENON_TRANSPORT_COHERENT_ATOMICS;
    traits.largest_message = pool_.buffer_size() - sizeof(MsgSequencer::Header);
    traits.eager_size = traits.largest_message;
    contacts_.publish(links_);
}

Transport::~Transport() { halt_links(); }

Links Transport::open_links(const Open& open) {
    const std::string include = host_.parameter("transport_if_include").text;
    const std::string exclude = host_.parameter("transport_if_exclude").text;
    const std::vector<Interface> all = list_interfaces();
    const std::vector<Interface> chosen = choose_interfaces(all, include, exclude, host_.job().nodes > 1);
    Links links;
    for (std::size_t index = 0; index < size_in(host_, "transport_links"); ++index) {
        links.push_back(open({.host = host_,
                              .listener = *this,
                              .index = index,
                              .interfaces = chosen,
                              .why_no_interface = explain_lack(all, include, exclude),
                              .is_interface_named = !include.empty()}));
        host_.log_detail("link " + std::to_string(index) + " is " + links.back()->caps().kind + " on " +
                         links.back()->caps().place);
    }
    return links;
}

void Transport::finish(Rail::OpContext& step) noexcept {
    auto& owned = static_cast<OwnedOpContext&>(step);
    owned.is_message ? post_.finish(owned) : access_.finish(owned);
}

void Transport::register_region(tenon_region& region) {
    const std::scoped_lock lock(lock_);
    if (is_halted_) throw mca::Declined("the job is over");
    Registration* const registration =
        access_.register_memory({static_cast<std::byte*>(region.address), region.size}).release();
    region.handle = registration;
    region.key = registration->key.data();
    region.key_size = registration->key.size();
}

void Transport::deregister_region(tenon_region& region) {
    const std::scoped_lock lock(lock_);
    delete static_cast<Registration*>(region.handle);
}

tenon_remote Transport::attach(Endpoint& endpoint, utils::Bytes key) {
    if (endpoint.rank == host_.job().rank) throw mca::Declined("the memory is this rank's own");
    const std::scoped_lock lock(lock_);
    if (!is_running()) throw mca::Declined("the job is over");
    return {.handle = access_.attach(endpoint.rank, key).release(), .mapped = nullptr};
}

void Transport::detach(tenon_remote& remote) {
    const std::scoped_lock lock(lock_);
    delete static_cast<Attachment*>(remote.handle);
}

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
    if (!links_.front()->has_atomic(atomic)) throw mca::Declined("the library lacks that atomic");
    return start({RmaEngine::Kind::atomic, attachment_of(remote), offset, {}, atomic}, completion);
}

tenon_status Transport::start(const RmaEngine::Request& request, tenon_completion& completion) {
    const auto release = [this](tenon_region* unused) { host_.release_region(unused); };
    std::unique_ptr<tenon_region, decltype(release)> region(nullptr, release);
    try {
        if (access_.needs_region(request))
            region.reset(host_.acquire_region(request.local.data(), request.local.size()));
    } catch (const mca::HostFailure& failure) {
        return failure.status() == TENON_NO_MEMORY ? TENON_DECLINED : failure.status();
    }
    const Guard turn(*this);
    if (!is_running()) return TENON_RETRY;
    const tenon_status status = access_.start(request, region.get(), completion);
    std::ignore = region.release();
    return status;
}

tenon_status Transport::flush(Endpoint* endpoint, tenon_completion& completion) {
    const std::scoped_lock lock(lock_);
    if (!is_running() || (endpoint == nullptr && std::ranges::any_of(links_, &Rail::is_connecting))) return TENON_RETRY;
    return access_.flush(endpoint == nullptr ? -1 : endpoint->rank, completion);
}

// No descriptor says when a library that has had no room has some again.
tenon_status Transport::prepare_sleep(int& descriptor) {
    const Guard turn(*this);
    if (!is_running()) return TENON_DECLINED;
    free_consumed();
    if (post_.has_work()) return TENON_RETRY;
    descriptor = links_.size() == 1 ? links_.front()->descriptor() : all_descriptors_.get();
    if (descriptor < 0 || post_.is_held_up() || access_.is_held_up()) return TENON_DECLINED;
    return std::ranges::all_of(links_, [](const auto& link) { return link->arm(); }) ? TENON_OK : TENON_RETRY;
}

void Transport::halt() {
    const Guard turn(*this);
    halt_links();
}

void Transport::halt_links() noexcept {
    if (std::exchange(is_halted_, true)) return;
    for (const auto& link : links_) link->halt();
    access_.abandon();
}

}  // namespace tenon::network
