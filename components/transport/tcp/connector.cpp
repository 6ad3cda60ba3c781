#include "components/transport/tcp/connector.hpp"

#include "utils/errno_text.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <string_view>

namespace tenon::tcp {
namespace {

using network::Socket;
using State = Link::State;

// The kernel hands a connection over only when its first bytes have come, or after this long. It is closed if its Hello
// has not come after as long again, or if too many others wait for theirs.
constexpr std::chrono::seconds time_for_hello{2};
constexpr std::size_t most_without_hello = 32;

constexpr int most_accepted_per_poll = 32;
constexpr std::chrono::milliseconds time_between_attempts{20};

// A peer closes a connection of its own job only now and then, so a port that does so this often is not the peer's.
constexpr int most_resets = 25;

// What the kernel has taken and not yet sent delays every later message, so it is kept short.
constexpr int most_unsent_in_kernel = 128 << 10;

bool set_congestion_control(const Socket& socket, const std::string& name) {
    return ::setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_CONGESTION, name.data(),
                        static_cast<socklen_t>(name.size())) == 0;
}

// BBR paces a connection at the rate that it has measured, which suits long flows on long paths and delays the bursts
// of a cluster's jobs. Reno does not, and Linux lets every user choose it.
std::string choose_congestion_control(const Socket& probe, const std::string& wanted) {
    if (!wanted.empty() && !set_congestion_control(probe, wanted)) {
        throw std::runtime_error("the kernel refuses transport_tcp_congestion_control = '" + wanted +
                                 "'. See net.ipv4.tcp_allowed_congestion_control");
    }
    if (!wanted.empty()) return wanted;
    std::array<char, 32> name{};
    socklen_t size = name.size() - 1;
    ::getsockopt(probe.descriptor(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &size);
    return std::string_view(name.data()).starts_with("bbr") ? "reno" : "";
}

}  // namespace

Connector::Connector(mca::Host host, PeerTable& peers, Poller& poller, network::ConnectionMonitor& monitor)
    : host_(host), peers_(peers), poller_(poller), monitor_(monitor), token_(network::job_token(host)) {
    network::AllowedInterfaces allowed = network::allowed_interfaces(host);
    if (allowed.interfaces.empty()) throw mca::Declined(allowed.why_none);
    const auto links = static_cast<std::size_t>(host.parameter("transport_links").integer);
    interfaces_ = std::move(allowed.interfaces);
    interfaces_.resize(std::min(interfaces_.size(), links));
    for (const network::Interface& interface : interfaces_) {
        const Socket& listener = listeners_.emplace_back(Socket::listen_on(
            interface, {host.parameter("transport_port_min").integer, host.parameter("transport_port_max").integer}));
        listener.set_option(IPPROTO_TCP, TCP_DEFER_ACCEPT, time_for_hello.count());
        if (listeners_.size() == 1)
            congestion_control_ = choose_congestion_control(listener, host.parameter("congestion_control").text);
        tune(listener);  // its connections inherit the options
        poller_.add(listener);
    }
    std::vector<network::LinkAddress> addresses;
    for (std::size_t link = 0; link < links; ++link) {
        const network::Interface& interface = interfaces_[link % interfaces_.size()];
        const Socket::Target target{interface.address, listeners_[link % listeners_.size()].port()};
        addresses.push_back({interface.address.family == AF_INET ? "IPv4" : "IPv6", interface.address.text(),
                             interface.name + ", " + interface.address.text(),
                             std::string(reinterpret_cast<const char*>(&target), sizeof target)});
        host.log_detail("link " + std::to_string(link) + " is on " + addresses.back().location + ", port " +
                        std::to_string(target.port));
    }
    own_ = network::publish_addresses(host, std::move(addresses));
}

void Connector::tune(const Socket& socket) const {
    socket.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    socket.set_option(IPPROTO_TCP, TCP_NOTSENT_LOWAT, most_unsent_in_kernel);
    if (!congestion_control_.empty()) set_congestion_control(socket, congestion_control_);
}

// The launcher is asked without the lock, which the polling thread may need.
[[gnu::noinline]] void Connector::connect(Link& link) {
    Peer& peer = link.peer;
    std::unique_lock lock(peer.lock);
    if (!peer.addresses) {
        lock.unlock();
        network::RankAddresses addresses = network::look_up_addresses(host_, own_, peer.rank);
        lock.lock();
        peer.addresses = std::move(addresses);
    }
    if (!link.is(State::unused)) return;
    monitor_.await(peer.rank, network::describe_both_ends(own_, *peer.addresses, link.index),
                   [&link] { return link.state >= State::open; });
    start_connecting(link);
}

// Any thread may be here, so what follows is left to the polling thread, which sees the socket turn writable.
void Connector::start_connecting(Link& link) {
    utils::Bytes address = std::as_bytes(std::span(link.peer.addresses.value().links[link.index].address));
    link.socket = Socket::bound_to(interface_of(link));
    if (link.socket) tune(link.socket);
    if (link.socket && !link.socket.connect(interface_of(link), utils::take<Socket::Target>(address))) link.socket = {};
    if (!link.socket) {
        fail(link, errno);
        link.state = State::closed;
        return;
    }
    link.state = State::connecting;
    poller_.await_room(link, true);
}

void Connector::on_event(Link& link) {
    const std::scoped_lock lock(link.peer.lock);
    if (link.is(State::connecting)) {
        send_request(link);
    } else if (link.is(State::greeting)) {
        read_answer(link);
    }
}

// A new socket has room for a Hello, so it is written whole or not at all.
void Connector::send_request(Link& link) {
    const Hello request{token_, Hello::Type::request, static_cast<std::uint32_t>(link.index), own_.rank,
                        link.peer.rank};
    if (::send(link.socket.descriptor(), &request, sizeof request, MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN && errno != EINTR) give_up_attempt(link, errno);
        return;
    }
    link.state = State::greeting;
    poller_.await_room(link, false);
}

// Frames may follow the answer, so it is only taken from the socket once it has come whole.
void Connector::read_answer(Link& link) {
    Hello answer;
    const ssize_t count = ::recv(link.socket.descriptor(), &answer, sizeof answer, MSG_PEEK);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count <= 0) return give_up_attempt(link, count == 0 ? ECONNRESET : errno);
    if (std::cmp_less(count, sizeof answer)) return;
    if (::recv(link.socket.descriptor(), &answer, sizeof answer, 0) != count || answer.token != token_ ||
        answer.source != link.peer.rank)
        return give_up_attempt(link, EPROTO);
    if (answer.type == Hello::Type::accept) return open(link);
    poller_.close_socket(link);
    link.state = State::waiting;
}

// The kernel's own timeout also ends an attempt to reach a stopped rank whose listen backlog is full.
void Connector::give_up_attempt(Link& link, int error) {
    poller_.close_socket(link);
    const bool is_reset = error == ECONNRESET || error == EPIPE;
    if (is_reset) ++link.resets;
    if (error == ETIMEDOUT || (is_reset && link.resets < most_resets)) {
        link.state = State::waiting;
        retries_.emplace_back(Clock::now() + time_between_attempts, &link);
    } else {
        link.state = State::closed;
        fail(link, is_reset ? EPROTO : error);
    }
}

void Connector::open(Link& link) {
    link.state = State::open;
    link.can_write = true;
    poller_.await_room(link, !link.queue.empty());
}

[[gnu::noinline]] void Connector::fail(const Link& link, int error) noexcept {
    const int rank = link.peer.rank;
    const std::string own_end =
        "rank " + std::to_string(own_.rank) + " on " + own_.host + " (" + own_.links[link.index].location + ") cannot ";
    if (error == EFAULT) {
        monitor_.fail_now(-1, own_end + "access the buffer of a transfer with rank " + std::to_string(rank) + ": " +
                                  utils::errno_text(error));
    } else if (Socket::is_limit(error)) {
        monitor_.fail_now(-1,
                          own_end + "use a connection to rank " + std::to_string(rank) + ": " + Socket::explain(error));
    } else {
        const std::string ends = link.peer.addresses
                                     ? network::describe_both_ends(own_, *link.peer.addresses, link.index)
                                     : own_end + "reach rank " + std::to_string(rank);
        monitor_.fail(
            rank,
            ends + ": " + (error == EPROTO ? "another job or program answers at its port" : utils::errno_text(error)));
    }
}

[[gnu::noinline]] void Connector::refuse(const Link& link, const ProtocolError& fault) noexcept {
    monitor_.fail_now(-1, "rank " + std::to_string(link.peer.rank) + " sent " + fault.what());
}

void Connector::on_event(int descriptor) {
    const auto listener = std::ranges::find(listeners_, descriptor, &Socket::descriptor);
    if (listener != listeners_.end()) return accept_from(*listener);
    const auto accepted =
        std::ranges::find(accepted_, descriptor, [](const Accepted& one) { return one.socket.descriptor(); });
    if (accepted != accepted_.end()) read_request(accepted);
}

void Connector::accept_from(const Socket& listener) {
    for (int count = 0; count < most_accepted_per_poll; ++count) {
        if (accepted_.size() > most_without_hello) take(accepted_.begin());
        if (Socket socket = listener.accept()) {
            poller_.add(socket);
            read_request(accepted_.insert(accepted_.end(), {std::move(socket), Clock::now() + time_for_hello}));
        } else if (!Socket::is_limit(errno)) {
            return;
        } else if (!accepted_.empty()) {
            take(accepted_.begin());
        } else {
            // Linux reports a lack of descriptors before it looks for a connection, so only the first call tells.
            if (count != 0) return;
            monitor_.fail_now(-1, "rank " + std::to_string(own_.rank) + " on " + own_.host +
                                      " cannot accept a connection: " + Socket::explain(errno));
            return poller_.remove(listener);
        }
    }
}

void Connector::read_request(AcceptedList::iterator accepted) {
    std::span<std::byte> rest = std::as_writable_bytes(std::span(&accepted->hello, 1)).subspan(accepted->received);
    const int error = accepted->socket.read_some(rest);
    accepted->received = sizeof(Hello) - rest.size();
    const Hello request = accepted->hello;
    const bool is_foreign = accepted->received >= sizeof request.token && request.token != token_;
    if (error == 0 && !rest.empty() && !is_foreign) return;
    Socket socket = take(accepted);
    if (is_foreign && !std::exchange(has_warned_, true))
        host_.warn("a connection that is not from this job has come, and is closed.");
    if (error == 0 && !is_foreign) answer(std::move(socket), request);
}

Socket Connector::take(AcceptedList::iterator accepted) {
    Socket socket = std::move(accepted->socket);
    poller_.remove(socket);
    accepted_.erase(accepted);
    return socket;
}

void Connector::answer(Socket socket, const Hello& request) {
    if (request.type != Hello::Type::request || request.target != own_.rank || request.source == own_.rank ||
        request.source < 0 || request.source >= host_.job().ranks || request.link >= own_.links.size())
        return;
    Link& link = peers_[request.source].links[request.link];
    const std::scoped_lock lock(link.peer.lock);
    const bool has_own = link.is(State::connecting) || link.is(State::greeting);
    const bool accepts = link.state < State::open && (!has_own || request.source < own_.rank);
    const Hello answer{token_, accepts ? Hello::Type::accept : Hello::Type::decline, request.link, own_.rank,
                       request.source};
    if (socket.write(utils::bytes_of(answer), {}) != 0 || !accepts) return;
    poller_.close_socket(link);
    link.socket = std::move(socket);
    poller_.watch(link);
    open(link);
}

void Connector::run_timers() {
    const Clock::time_point now = Clock::now();
    while (!accepted_.empty() && accepted_.front().deadline < now) take(accepted_.begin());
    for (; !retries_.empty() && retries_.front().first < now; retries_.pop_front()) {
        Link& link = *retries_.front().second;
        const std::scoped_lock lock(link.peer.lock);
        if (link.is(State::waiting)) start_connecting(link);
    }
}

}  // namespace tenon::tcp
