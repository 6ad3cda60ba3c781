#include "components/transport/tcp/linger.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <vector>

namespace tenon::tcp {
namespace {

using Clock = std::chrono::steady_clock;

// No event tells of an acknowledgement.
constexpr int milliseconds_between_checks = 1;

bool has_unacknowledged(const network::Socket& socket) {
    int bytes = 0;
    return ::ioctl(socket.descriptor(), SIOCOUTQ, &bytes) == 0 && bytes != 0;
}

// Keepalive probes make a host answer even if nothing else is being sent to it.
bool is_host_answering(const network::Socket& socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    socket.set_option(IPPROTO_TCP, TCP_KEEPIDLE, 1);
    socket.set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
    return ::getsockopt(socket.descriptor(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_retransmits == 0 &&
           info.tcpi_probes == 0;
}

// The end of the stream makes the peer answer at once, where a last message would get a delayed acknowledgement.
bool has_delivered_all(Link& link) {
    if (!link.can_write || link.queue.write_to(link.socket.descriptor()) != 0) return true;
    if (link.queue.empty() && !has_unacknowledged(link.socket)) return true;
    if (link.queue.empty()) ::shutdown(link.socket.descriptor(), SHUT_WR);
    const ssize_t dropped = ::recv(link.socket.descriptor(), nullptr, largest_announced, MSG_TRUNC);
    return dropped == 0 || (dropped < 0 && errno != EAGAIN && errno != EINTR);
}

}  // namespace

void linger(PeerTable& peers, std::chrono::nanoseconds timeout) {
    struct Closing {
        Link* link;
        Clock::time_point answered_at;
    };
    std::vector<Closing> closing;
    for (Peer* const peer : peers.all()) {
        for (Link& link : peer->links) closing.push_back({&link, Clock::now()});
    }
    while (!closing.empty()) {
        std::vector<pollfd> watched;
        std::erase_if(closing, [&](Closing& one) {
            Link& link = *one.link;
            if (!has_delivered_all(link)) {
                if (is_host_answering(link.socket)) one.answered_at = Clock::now();
                watched.push_back(
                    {link.socket.descriptor(), static_cast<short>(link.queue.empty() ? POLLIN : POLLIN | POLLOUT), 0});
                if (Clock::now() - one.answered_at < timeout) return false;
            }
            link.socket = {};
            return true;
        });
        if (!closing.empty()) ::poll(watched.data(), watched.size(), milliseconds_between_checks);
    }
}

}  // namespace tenon::tcp
