#include "base/node/host_barrier.hpp"

#include "utils/errno_text.hpp"
#include "utils/random_token.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <thread>

namespace tenon::base {
namespace {

int open_datagram_socket() { return ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); }

/// Calls bind or connect.
template <class Call>
bool at_abstract_name(Call call, int socket, const std::string& name) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
    return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

std::string HostBarrier::open() {
    own_name_ = fmt::format("tenon-{:016x}", utils::random_token());
    own_ = utils::FileDescriptor(open_datagram_socket());
    if (!own_ || !at_abstract_name(::bind, own_.get(), own_name_))
        throw Error("cannot make a Unix socket: " + utils::errno_text());
    ::shutdown(own_.get(), SHUT_RD);
    return own_name_;
}

void HostBarrier::arrive_and_wait(std::chrono::nanoseconds timeout, const std::function<bool()>& has_failure) noexcept {
    constexpr std::chrono::microseconds longest_delay(5000);
    if (others_.empty()) return;
    // A child of fork() may keep the socket open. But once it is connected, it refuses all other sockets too.
    at_abstract_name(::connect, own_.get(), own_name_);
    own_ = {};
    const utils::FileDescriptor probe(open_datagram_socket());
    const auto end = std::chrono::steady_clock::now() + timeout;
    std::chrono::microseconds delay(20);
    for (const std::string& name : others_) {
        while (at_abstract_name(::connect, probe.get(), name)) {
            if (has_failure() || std::chrono::steady_clock::now() >= end) return;
            std::this_thread::sleep_for(delay);
            delay = std::min(delay + delay / 2, longest_delay);
        }
    }
}

}  // namespace tenon::base
