// TCP sockets that never block, and never raise SIGPIPE.
#pragma once

#include "utils/bytes.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/interfaces.hpp"

#include <chrono>
#include <cstdint>
#include <span>

namespace tenon::base {

class Socket {
public:
    using Deadline = std::chrono::steady_clock::time_point;

    /// An address and a port. It can be sent as plain bytes.
    struct Target {
        network::Address address;
        std::uint16_t port = 0;
    };

    /// These three return an empty Socket, with errno set, if they fail.
    static Socket listen_on(const network::Address& address);
    static Socket start_connecting(const network::Address& from, const Target& to);
    [[nodiscard]] Socket accept() const;

    Socket() = default;

    explicit operator bool() const { return static_cast<bool>(descriptor_); }
    [[nodiscard]] int descriptor() const { return descriptor_.get(); }
    [[nodiscard]] std::uint16_t port() const;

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
    explicit Socket(int descriptor) : descriptor_(descriptor) {}

    [[nodiscard]] bool await(short event, Deadline deadline) const;

    utils::FileDescriptor descriptor_;
};

}  // namespace tenon::base
