#include "utils/socket.hpp"

#include "utils/errno_text.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <mutex>
#include <set>
#include <stdexcept>
#include <system_error>

namespace tenon::network {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// Builds an IPv4 or IPv6 socket address. Both families keep the port at the same offset, and the kernel accepts an IPv4
// address in the longer structure.
sockaddr_in6 for_kernel(const Socket::Target& target, const Interface& through) {
    sockaddr_in6 name{};
    name.sin6_family = static_cast<sa_family_t>(target.address.family);
    name.sin6_port = htons(target.port);
    name.sin6_scope_id = through.index;  // the kernel reads it only for a link-local address
    const bool is_short = target.address.family == AF_INET;
    const std::size_t offset = is_short ? offsetof(sockaddr_in, sin_addr) : offsetof(sockaddr_in6, sin6_addr);
    std::memcpy(reinterpret_cast<std::byte*>(&name) + offset, target.address.bytes.data(), is_short ? 4 : 16);
    return name;
}

// The descriptors of all Sockets. The set exists only while it has members, so that nothing is left to destroy at exit
// or when a module is unloaded. The mutex is held across fork(), and while a descriptor is opened or closed.
std::mutex open_sockets_mutex;
std::set<int>* open_sockets = nullptr;

void close_sockets_in_child() {
    if (open_sockets != nullptr) {
        for (const int descriptor : *open_sockets) ::close(descriptor);
        open_sockets->clear();
    }
    open_sockets_mutex.unlock();
}

// The handlers must be registered only once, or fork() would take the mutex twice.
void watch_for_forks() {
    [[maybe_unused]] static const int once = ::pthread_atfork(
        [] { open_sockets_mutex.lock(); }, [] { open_sockets_mutex.unlock(); }, close_sockets_in_child);
}

/// Doubles the soft limit of open files if `descriptor` is in its upper half. Returns whether it has risen.
bool raise_file_limit(int descriptor) {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max ||
        static_cast<rlim_t>(descriptor) < limit.rlim_cur / 2)
        return false;
    limit.rlim_cur = std::min(2 * limit.rlim_cur, limit.rlim_max);
    return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

int milliseconds_in(std::chrono::nanoseconds time) {
    return static_cast<int>(
        std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 0, INT_MAX));
}

bool is_transient(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

template <class Open>
Socket Socket::opened_by(Open open) {
    watch_for_forks();
    Socket made;
    const std::scoped_lock lock(open_sockets_mutex);
    int descriptor = open();
    if (descriptor < 0 && errno == EMFILE && raise_file_limit(INT_MAX)) descriptor = open();
    if (descriptor < 0) return made;
    raise_file_limit(descriptor);
    if (open_sockets == nullptr) open_sockets = new std::set<int>;
    open_sockets->insert(descriptor);
    made.descriptor_ = descriptor;
    return made;
}

// It keeps errno, so that a function that fails can drop its socket.
Socket::~Socket() {
    if (descriptor_ < 0) return;
    const int error = errno;
    const std::scoped_lock lock(open_sockets_mutex);
    if (open_sockets != nullptr && open_sockets->erase(descriptor_) != 0) ::close(descriptor_);
    if (open_sockets != nullptr && open_sockets->empty()) delete std::exchange(open_sockets, nullptr);
    errno = error;
}

// A port of the kernel's choice is left open until `listen` or `connect`, so that connections to different peers can
// share one. A listener can take a port that only connections use, such as those that linger from an earlier job.
Socket Socket::bound_to(const Interface& interface, std::uint16_t port) {
    Socket made = opened_by([&] { return ::socket(interface.address.family, SOCK_STREAM | socket_flags, 0); });
    if (!made) return {};
    made.set_option(IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    made.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
    const sockaddr_in6 name = for_kernel({interface.address, port}, interface);
    if (::bind(made.descriptor(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) return {};
    return made;
}

Socket Socket::listen_on(const Interface& interface, const PortRange& ports) {
    const bool is_ranged = ports.min != 0 || ports.max != 0;
    const std::int64_t first = is_ranged && ports.min == 0 ? 1024 : ports.min;  // lower ports need privileges
    const std::int64_t last = is_ranged && ports.max == 0 ? UINT16_MAX : ports.max;
    const std::string failure = "cannot listen on " + interface.name + " (" + interface.address.text() + "): ";
    const std::string range =
        "transport_port_min (" + std::to_string(first) + ") to transport_port_max (" + std::to_string(last) + ")";
    if (first > last) throw std::runtime_error(failure + "there is no port from " + range);
    for (std::int64_t port = first; port <= last; ++port) {
        Socket made = bound_to(interface, static_cast<std::uint16_t>(port));
        if (made && ::listen(made.descriptor(), SOMAXCONN) == 0) return made;
        if (errno != EADDRINUSE || !is_ranged) throw std::runtime_error(failure + explain(errno));
    }
    throw std::runtime_error(failure + "all ports from " + range +
                             " are in use. A host needs one for each of its ranks, and two for each node's lifelines");
}

Socket Socket::start_connecting(const Interface& from, const Target& to) {
    Socket made = bound_to(from);
    if (!made || !made.connect(from, to)) return {};
    return made;
}

bool Socket::connect(const Interface& from, const Target& to) const {
    const sockaddr_in6 name = for_kernel(to, from);
    return ::connect(descriptor(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0 || errno == EINPROGRESS;
}

Socket Socket::accept() const {
    return opened_by([this] { return ::accept4(descriptor(), nullptr, nullptr, socket_flags); });
}

bool Socket::is_limit(int error) {
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM || error == EADDRNOTAVAIL;
}

std::string Socket::explain(int error) {
    std::string text = std::generic_category().message(error);
    rlimit limit{};
    if (error == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0)
        return text + ". Raise their limit (ulimit -Hn), which is " + std::to_string(limit.rlim_cur);
    if (error == EADDRNOTAVAIL)
        return text + ". The interface's address is not ready, or net.ipv4.ip_local_port_range has no port left";
    return utils::errno_text(error);
}

bool Socket::set_option(int level, int option, int value) const {
    return ::setsockopt(descriptor(), level, option, &value, sizeof value) == 0;
}

std::uint16_t Socket::port() const {
    sockaddr_in6 name{};
    socklen_t size = sizeof name;
    ::getsockname(descriptor(), reinterpret_cast<sockaddr*>(&name), &size);
    return ntohs(name.sin6_port);
}

void Socket::keep_alive(std::chrono::nanoseconds longest_silence) const {
    set_option(IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set_option(IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(IPPROTO_TCP, TCP_USER_TIMEOUT, milliseconds_in(longest_silence));
    set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
}

int Socket::write(utils::Bytes bytes, Deadline deadline) const {
    while (!bytes.empty()) {
        const ssize_t sent = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0 && !is_transient(errno)) return errno;
        if (sent < 0 && !await(POLLOUT, deadline)) return ETIMEDOUT;
        if (sent > 0) bytes = bytes.subspan(static_cast<std::size_t>(sent));
    }
    return 0;
}

int Socket::read(std::span<std::byte> bytes, Deadline deadline) const {
    while (!bytes.empty()) {
        if (const int error = await_input(deadline) ? read_some(bytes) : ETIMEDOUT; error != 0) return error;
    }
    return 0;
}

int Socket::read_some(std::span<std::byte>& bytes) const {
    const ssize_t count = ::recv(descriptor(), bytes.data(), bytes.size(), 0);
    if (count == 0) return ECONNRESET;
    if (count < 0) return is_transient(errno) ? 0 : errno;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    return 0;
}

bool Socket::await_input(Deadline deadline) const { return await(POLLIN, deadline); }

bool Socket::await(short event, Deadline deadline) const {
    pollfd watched{descriptor(), event, 0};
    return TEMP_FAILURE_RETRY(::poll(&watched, 1, milliseconds_in(deadline - std::chrono::steady_clock::now()))) > 0;
}

}  // namespace tenon::network
