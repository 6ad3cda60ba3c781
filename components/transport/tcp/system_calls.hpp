// Sending and receiving on a socket, with the results of send(2) and recv(2), and without SIGPIPE. These go past libc's
// functions, which are cancellation points: that costs two atomic instructions, and would unwind through held locks.
#pragma once

#include "utils/bytes.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <span>

namespace tenon::tcp {

inline iovec iovec_of(utils::Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

/// What a thread does before it sends precedes all that a peer's answer causes. ThreadSanitizer would learn that from
/// libc's functions, so it is told here.
inline void order_through_network() {
#ifdef __SANITIZE_THREAD__
    static std::atomic<int> network;
    network.fetch_add(1, std::memory_order_acq_rel);
#endif
}

inline ssize_t send_bytes(int socket, utils::Bytes bytes) {
    order_through_network();
    return ::syscall(SYS_sendto, long{socket}, bytes.data(), bytes.size(), long{MSG_NOSIGNAL}, nullptr, 0L);
}

inline ssize_t send_bytes(int socket, std::span<iovec> parts) {
    order_through_network();
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    return ::syscall(SYS_sendmsg, long{socket}, &message, long{MSG_NOSIGNAL});
}

inline ssize_t receive_bytes(int socket, std::span<iovec> room) {
    ssize_t count = 0;
    if (room.size() == 1) {
        count =
            ::syscall(SYS_recvfrom, long{socket}, room.front().iov_base, room.front().iov_len, 0L, nullptr, nullptr);
    } else {
        msghdr message{};
        message.msg_iov = room.data();
        message.msg_iovlen = room.size();
        count = ::syscall(SYS_recvmsg, long{socket}, &message, 0L);
    }
    if (count > 0) order_through_network();
    return count;
}

}  // namespace tenon::tcp
