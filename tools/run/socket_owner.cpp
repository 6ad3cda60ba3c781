#include "tools/run/socket_owner.hpp"

#include "base/bootstrap/user_namespace.hpp"
#include "utils/file_descriptor.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace tenon::tools {
namespace {

// A closed socket shows root as its user, and has no inode.
std::optional<uid_t> owner_by_netlink(End own, End peer) {
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{};
    request.header.nlmsg_len = sizeof request;
    request.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
    request.header.nlmsg_flags = NLM_F_REQUEST;
    request.body.sdiag_family = AF_INET;
    request.body.sdiag_protocol = IPPROTO_TCP;
    request.body.id = {.idiag_sport = htons(own.port),
                       .idiag_dport = htons(peer.port),
                       .idiag_src = {own.address},
                       .idiag_dst = {peer.address},
                       .idiag_if = 0,
                       .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } reply{};
    const utils::FileDescriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    if (::send(kernel.get(), &request, sizeof request, 0) != sizeof request ||
        ::recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
        reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || reply.body.idiag_inode == 0)
        return std::nullopt;
    // For a connection that does not exist, the kernel answers with a socket that listens on the port.
    return reply.body.id.idiag_dport == htons(peer.port) ? std::optional(reply.body.idiag_uid) : std::nullopt;
}

// The kernel takes milliseconds to write this table.
std::optional<uid_t> owner_by_table(End own, End peer) {
    std::ifstream table("/proc/self/net/tcp");
    for (std::string row; std::getline(table, row);) {
        std::istringstream fields(row);
        std::string skip;
        char colon = 0;
        End from{};
        End to{};
        uid_t user = 0;
        ino_t inode = 0;
        fields >> skip >> std::hex >> from.address >> colon >> from.port >> to.address >> colon >> to.port >>
            std::dec >> skip >> skip >> skip >> skip >> user >> skip >> inode;
        if (fields && inode != 0 && from == own && to == peer) return user;
    }
    return std::nullopt;
}

// Sandboxes and small kernels may lack it.
bool has_socket_diagnostics() {
    static const bool has = [] {
        const utils::FileDescriptor trial(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
        sockaddr_in name{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
        socklen_t size = sizeof name;
        auto* const address = reinterpret_cast<sockaddr*>(&name);
        return ::bind(trial.get(), address, size) == 0 && ::listen(trial.get(), 0) == 0 &&
               ::getsockname(trial.get(), address, &size) == 0 &&
               owner_by_netlink({name.sin_addr.s_addr, ntohs(name.sin_port)}, {}) == ::geteuid();
    }();
    return has;
}

}  // namespace

std::optional<uid_t> owner_of_socket(End own, End peer) {
    if (peer.port == 0 || own.port == 0) return std::nullopt;
    return has_socket_diagnostics() ? owner_by_netlink(own, peer) : owner_by_table(own, peer);
}

bool is_trusted(uid_t owner) {
    static const std::optional<uid_t> outsiders = base::id_of_unmapped_users();
    return (owner == 0 || owner == ::geteuid()) && owner != outsiders;
}

bool can_recognise_own_sockets() { return has_socket_diagnostics() && is_trusted(::geteuid()); }

}  // namespace tenon::tools
