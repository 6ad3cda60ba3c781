#include "base/health/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

namespace tenon::base {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

// Builds an IPv4 or IPv6 socket address. Both families keep the port at the same offset, and the kernel accepts an IPv4
// address in the longer structure.
sockaddr_in6 for_kernel(const Socket::Target& target) {
    sockaddr_in6 name{};
    name.sin6_family = static_cast<sa_family_t>(target.address.family);
    name.sin6_port = htons(target.port);
    const bool is_short = target.address.family == AF_INET;
    const std::size_t offset = is_short ? offsetof(sockaddr_in, sin_addr) : offsetof(sockaddr_in6, sin6_addr);
    std::memcpy(reinterpret_cast<std::byte*>(&name) + offset, target.address.bytes.data(), is_short ? 4 : 16);
    return name;
}

bool bind_to(int socket, const network::Address& address) {
    const sockaddr_in6 name = for_kernel({address});
    return ::bind(socket, reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0;
}

int milliseconds_in(std::chrono::nanoseconds time) {
    return static_cast<int>(
        std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), 0, INT_MAX));
}

bool is_transient(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

Socket Socket::listen_on(const network::Address& address) {
    Socket made(::socket(address.family, SOCK_STREAM | socket_flags, 0));
    if (!made || !bind_to(made.descriptor(), address) || ::listen(made.descriptor(), SOMAXCONN) != 0) return {};
    return made;
}

Socket Socket::start_connecting(const network::Address& from, const Target& to) {
    Socket made(::socket(to.address.family, SOCK_STREAM | socket_flags, 0));
    const sockaddr_in6 name = for_kernel(to);
    if (!made || !bind_to(made.descriptor(), from)) return {};
    if (::connect(made.descriptor(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0 &&
        errno != EINPROGRESS)
        return {};
    return made;
}

Socket Socket::accept() const { return Socket(::accept4(descriptor(), nullptr, nullptr, socket_flags)); }

std::uint16_t Socket::port() const {
    sockaddr_in6 name{};
    socklen_t size = sizeof name;
    ::getsockname(descriptor(), reinterpret_cast<sockaddr*>(&name), &size);
    return ntohs(name.sin6_port);
}

void Socket::keep_alive(std::chrono::nanoseconds longest_silence) const {
    const auto set = [this](int level, int option, int value) {
        ::setsockopt(descriptor(), level, option, &value, sizeof value);
    };
    set(IPPROTO_TCP, TCP_KEEPIDLE, 1);
    set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set(IPPROTO_TCP, TCP_USER_TIMEOUT, milliseconds_in(longest_silence));
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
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

}  // namespace tenon::base
