#include "tools/run/connections.hpp"

#include "mca_params/values.hpp"
#include "utils/file_descriptor.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <pmix.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

namespace tenon::tools {
namespace {

/// One end of a TCP connection, in the byte order in which /proc/net/tcp prints it.
struct End {
    std::uint32_t address;
    std::uint16_t port;

    auto operator<=>(const End&) const = default;
};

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

// Returns the connections that this process has accepted, and the one to its parent tool. A connection that has been
// reset gets an all-zero peer, which matches no row of the kernel's table.
std::vector<Connection> pmix_connections() {
    std::vector<Connection> all;
    std::set<std::uint16_t> ports;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
        const int socket = std::stoi(entry.path().filename());
        const std::optional<End> own = end_of(socket, ::getsockname);
        if (own && is_listening(socket)) {
            ports.insert(own->port);
        } else if (own) {
            all.push_back({socket, *own, end_of(socket, ::getpeername).value_or(End{})});
        }
    }
    std::erase_if(all, [&](const Connection& one) {
        return !ports.contains(one.own.port) && (one.peer.port == 0 || one.peer.port != parents_port());
    });
    return all;
}

// Returns the sockets that this user or root owns. A closed socket also shows root as its user, so rows without an
// inode are left out.
std::set<std::pair<End, End>> trusted_sockets() {
    std::set<std::pair<End, End>> sockets;
    std::ifstream table("/proc/self/net/tcp");
    for (std::string row; std::getline(table, row);) {
        std::istringstream fields(row);
        std::string skip;
        char colon = 0;
        End own{};
        End peer{};
        uid_t user = 0;
        ino_t inode = 0;
        fields >> skip >> std::hex >> own.address >> colon >> own.port >> peer.address >> colon >> peer.port >>
            std::dec >> skip >> skip >> skip >> skip >> user >> skip >> inode;
        if (fields && inode != 0 && (user == 0 || user == ::geteuid())) sockets.emplace(own, peer);
    }
    return sockets;
}

}  // namespace

// PMIx makes a socket non-blocking after the handshake, so a blocking one is still in it. The socket is replaced with
// /dev/null and not closed, because PMIx keeps the descriptor's number, which must not be reused.
bool drop_untrusted_connections() {
    std::vector<Connection> in_handshake = pmix_connections();
    std::erase_if(in_handshake,
                  [](const Connection& one) { return (::fcntl(one.descriptor, F_GETFL) & O_NONBLOCK) != 0; });
    if (in_handshake.empty()) return true;  // this PMIx works differently, so no peer can be verified
    const std::set<std::pair<End, End>> trusted = trusted_sockets();
    std::erase_if(in_handshake, [&](const Connection& one) { return trusted.contains({one.peer, one.own}); });
    const utils::FileDescriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const Connection& untrusted : in_handshake) ::dup3(nothing.get(), untrusted.descriptor, O_CLOEXEC);
    return !in_handshake.empty();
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
