#include "tools/run/connections.hpp"

#include "mca_params/values.hpp"
#include "tools/run/socket_owner.hpp"
#include "utils/file_descriptor.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <pmix.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <set>
#include <thread>
#include <vector>

namespace tenon::tools {
namespace {

struct Connection {
    int descriptor;
    End own;
    End peer;
};

template <class Ask>
std::optional<End> end_of(int socket, Ask ask) {
    sockaddr_in name{};
    socklen_t size = sizeof name;
    if (ask(socket, reinterpret_cast<sockaddr*>(&name), &size) != 0 || name.sin_family != AF_INET) return std::nullopt;
    return End{name.sin_addr.s_addr, ntohs(name.sin_port)};
}

bool is_listening(int socket) {
    int listens = 0;
    socklen_t size = sizeof listens;
    return ::getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0;
}

// Returns the port of the tool that has started this launcher, or 0.
std::int64_t parents_port() {
    const char* const variable = std::getenv(PMIX_LAUNCHER_RNDZ_URI);
    const std::string_view address = variable == nullptr ? "" : variable;
    return params::parse_integer(address.substr(address.rfind(':') + 1)).value_or(0);
}

// The size of the kernel's table of this process's descriptors. To try them all is far quicker than to list them.
int descriptor_table_size() {
    std::ifstream status("/proc/self/status");
    int size = 0;
    for (std::string line; size == 0 && std::getline(status, line);) {
        if (line.starts_with("FDSize:")) size = std::stoi(line.substr(line.find(':') + 1));
    }
    return size;
}

// PMIx has opened them before the first connection comes, and keeps them.
const std::set<std::uint16_t>& listening_ports() {
    static const std::set<std::uint16_t> ports = [] {
        std::set<std::uint16_t> found;
        for (int socket = 0, end = descriptor_table_size(); socket < end; ++socket) {
            if (const std::optional<End> own = end_of(socket, ::getsockname); own && is_listening(socket))
                found.insert(own->port);
        }
        return found;
    }();
    return ports;
}

// Returns the connections that this process has accepted, and the one to its parent tool. A connection that has been
// reset gets an all-zero peer, which has no owner.
std::vector<Connection> pmix_connections() {
    std::vector<Connection> all;
    for (int socket = 0, end = descriptor_table_size(); socket < end; ++socket) {
        const std::optional<End> own = end_of(socket, ::getsockname);
        if (own && !is_listening(socket)) all.push_back({socket, *own, end_of(socket, ::getpeername).value_or(End{})});
    }
    std::erase_if(all, [](const Connection& one) {
        return !listening_ports().contains(one.own.port) && (one.peer.port == 0 || one.peer.port != parents_port());
    });
    return all;
}

// PMIx makes a socket non-blocking after the handshake, so a blocking one is still in it. This runs for every rank, so
// it rules most descriptors out with one system call. The launcher may have inherited sockets on other ports.
std::vector<Connection> connections_in_handshake() {
    std::vector<Connection> all;
    for (int socket = 0, end = descriptor_table_size(); socket < end; ++socket) {
        if ((::fcntl(socket, F_GETFL) & (O_NONBLOCK | O_ACCMODE)) != O_RDWR) continue;
        const std::optional<End> own = end_of(socket, ::getsockname);
        if (own && listening_ports().contains(own->port) && !is_listening(socket))
            all.push_back({socket, *own, end_of(socket, ::getpeername).value_or(End{})});
    }
    return all;
}

}  // namespace

// PMIx keeps the descriptor's number, which must not be reused. So the socket is not closed, but replaced with one that
// has no connection. Whatever the peer has sent already is lost with it.
Handshakes drop_untrusted_connections(const std::function<void(int, uid_t)>& before_drop) {
    Handshakes handshakes;
    for (const Connection& one : connections_in_handshake()) {
        const std::optional<uid_t> owner = owner_of_socket(one.peer, one.own);
        if (owner && is_trusted(*owner)) {
            ++handshakes.kept;
            continue;
        }
        ++handshakes.dropped;
        if (owner && before_drop) before_drop(one.descriptor, *owner);
        const utils::FileDescriptor nothing(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (::dup3(nothing.get(), one.descriptor, O_CLOEXEC) < 0) ::shutdown(one.descriptor, SHUT_RDWR);
    }
    return handshakes;
}

// PMIx may close a connection at any time, so the list is rebuilt after each short wait.
void wait_for_room_at_peers() {
    const auto has_room = [](const Connection& one) {
        pollfd watched{one.descriptor, POLLOUT, 0};
        return ::poll(&watched, 1, 100) != 0;
    };
    while (!std::ranges::all_of(pmix_connections(), has_room)) {
    }
}

void wait_for_peers_to_leave(std::chrono::milliseconds timeout) {
    const auto end = std::chrono::steady_clock::now() + timeout;
    while (!pmix_connections().empty() && std::chrono::steady_clock::now() < end)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

}  // namespace tenon::tools
