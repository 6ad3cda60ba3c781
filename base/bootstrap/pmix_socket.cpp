#include "base/bootstrap/pmix_socket.hpp"

#include "utils/file_descriptor.hpp"
#include "utils/quiet_thread.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <pmix.h>
#include <sys/ioctl.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <future>
#include <stdexcept>
#include <thread>

namespace tenon::base {
namespace {

// PMIx does not tell which descriptor is its socket, so it is found by the server's address.
int find_socket_to_server(const utils::Environment& environment) {
    const auto address = environment.lower_bound("PMIX_SERVER_URI");
    if (address == environment.end() || !address->first.starts_with("PMIX_SERVER_URI")) return -1;
    std::error_code error;
    for (std::filesystem::directory_iterator entry("/proc/self/fd", error); !error && entry != end(entry);
         entry.increment(error)) {
        const int socket = std::stoi(entry->path().filename());
        sockaddr_in peer{};
        socklen_t size = sizeof peer;
        if (::getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) != 0 || peer.sin_family != AF_INET)
            continue;
        std::array<char, INET_ADDRSTRLEN> ip{};
        ::inet_ntop(AF_INET, &peer.sin_addr, ip.data(), ip.size());
        if (address->second.ends_with(fmt::format("//{}:{}", ip.data(), ntohs(peer.sin_port)))) return socket;
    }
    return -1;
}

void set_socket_option(int socket, int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
}

// Lets PMIx see the socket's next input only some time after it has arrived, or once `finalized` is ready.
void release_reply_late(int socket, const std::future<void>& finalized) {
    using namespace std::chrono_literals;
    constexpr auto time_for_daemon = 20ms;
    int waiting = 0;
    while (::ioctl(socket, FIONREAD, &waiting) == 0 && waiting == 0 &&
           finalized.wait_for(500us) == std::future_status::timeout) {
    }
    finalized.wait_for(time_for_daemon);
    set_socket_option(socket, SOL_SOCKET, SO_RCVLOWAT, 1);
}

}  // namespace

PmixSocket::PmixSocket(const utils::Environment& environment)
    : descriptor_(find_socket_to_server(environment)),
      is_open_mpis_server_(environment.contains("PRTE_LAUNCHED") || environment.contains("OMPI_MCA_orte_launch")) {
    if (descriptor_ >= 0) set_socket_option(descriptor_, IPPROTO_TCP, TCP_NODELAY, 1);
}

// Under Open MPI's daemons, one thread of the server replies to PMIx_Finalize and only then notes that the client has
// finalized. If another thread sees the socket close in between, it takes the rank for dead, and leaves it out of every
// fence of the next Runtime or program. PMIx closes the socket as soon as it has the reply, so that is held back.
void PmixSocket::finalize() const noexcept {
    const utils::FileDescriptor socket(is_open_mpis_server_ ? ::fcntl(descriptor_, F_DUPFD_CLOEXEC, 0) : -1);
    std::promise<void> finalized;
    std::thread releaser;
    if (socket) {
        constexpr int more_than_the_reply = 1024;
        set_socket_option(socket.get(), SOL_SOCKET, SO_RCVLOWAT, more_than_the_reply);
        try {
            releaser = utils::quiet_thread(
                "tenon-pmix", [&socket, done = finalized.get_future()] { release_reply_late(socket.get(), done); });
        } catch (const std::runtime_error&) {
            set_socket_option(socket.get(), SOL_SOCKET, SO_RCVLOWAT, 1);
        }
    }
    PMIx_Finalize(nullptr, 0);
    finalized.set_value();
    if (releaser.joinable()) releaser.join();
}

}  // namespace tenon::base
