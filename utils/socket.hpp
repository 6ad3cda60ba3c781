// TCP sockets that never block, and never raise SIGPIPE. Two more traps are handled here:
//
// - A child of fork() closes them, since its copies would keep a dead rank's connections alive.
// - The soft limit of open files is raised as they multiply, so that the program always keeps half of it.
#pragma once

#include "utils/bytes.hpp"
#include "utils/interfaces.hpp"

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace tenon::network {

class Socket {
public:
    using Deadline = std::chrono::steady_clock::time_point;

    /// An address and a port. It can be sent as plain bytes.
    struct Target {
        Address address;
        std::uint16_t port = 0;
        std::uint16_t padding = 0;
    };

    /// The ports that a socket may listen on, from transport_port_min and transport_port_max. A bound of 0 is unset.
    /// With neither, the kernel picks the port.
    struct PortRange {
        std::int64_t min = 0;
        std::int64_t max = 0;
    };

    /// Throws std::runtime_error, which names the interface and the cause.
    static Socket listen_on(const Interface& interface, const PortRange& ports);

    /// These three return an empty Socket, with errno set, if they fail.
    static Socket bound_to(const Interface& interface, std::uint16_t port = 0);
    static Socket start_connecting(const Interface& from, const Target& to);
    [[nodiscard]] Socket accept() const;

    /// The second half of `start_connecting`, for a socket from `bound_to`. Returns false, with errno set, if it fails.
    [[nodiscard]] bool connect(const Interface& from, const Target& to) const;

    /// Whether that errno means a limit of this process or host, and says nothing of the peer.
    static bool is_limit(int error);

    /// The text of an errno from this class, with the limit to raise if it is one.
    static std::string explain(int error);

    Socket() = default;
    Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    Socket& operator=(Socket other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    ~Socket();

    explicit operator bool() const { return descriptor_ >= 0; }
    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] std::uint16_t port() const;

    /// Returns false if the kernel refuses the option.
    bool set_option(int level, int option, int value) const;

    /// Makes the kernel probe the other end each second, and break the connection after `longest_silence`. The other
    /// host's kernel answers even for a process that is stopped.
    void keep_alive(std::chrono::nanoseconds longest_silence) const;

    /// These return 0, or else an errno: ETIMEDOUT at the deadline, and ECONNRESET at the end of the stream.
    [[nodiscard]] int write(utils::Bytes bytes, Deadline deadline) const;
    [[nodiscard]] int read(std::span<std::byte> bytes, Deadline deadline) const;

    /// Returns true if, by the deadline, there is something to read or the connection has ended.
    [[nodiscard]] bool await_input(Deadline deadline) const;

    /// Reads what has already arrived, and advances `bytes` past it. Returns 0 or an errno, as `read` does.
    [[nodiscard]] int read_some(std::span<std::byte>& bytes) const;

private:
    /// `open` returns a new descriptor, or -1 with errno set.
    template <class Open>
    static Socket opened_by(Open open);

    [[nodiscard]] bool await(short event, Deadline deadline) const;

    int descriptor_ = -1;
};

}  // namespace tenon::network
