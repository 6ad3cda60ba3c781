// Sending and receiving on a socket, with the results of send(2) and recv(2), and without SIGPIPE. These go past libc's
// functions, which are cancellation points: that costs two atomic instructions, and would unwind through held locks.
#pragma once

#include "utils/bytes.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

namespace tenon::tcp {

inline iovec iovec_of(utils::Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

inline ssize_t send_bytes(int socket, utils::Bytes bytes) {
    return ::syscall(SYS_sendto, long{socket}, bytes.data(), bytes.size(), long{MSG_NOSIGNAL}, nullptr, 0L);
}

inline ssize_t send_bytes(int socket, std::span<iovec> parts) {
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    return ::syscall(SYS_sendmsg, long{socket}, &message, long{MSG_NOSIGNAL});
}

inline ssize_t receive_bytes(int socket, std::span<iovec> room) {
    if (room.size() == 1)
        return ::syscall(SYS_recvfrom, long{socket}, room.front().iov_base, room.front().iov_len, 0L, nullptr, nullptr);
    msghdr message{};
    message.msg_iov = room.data();
    message.msg_iovlen = room.size();
    return ::syscall(SYS_recvmsg, long{socket}, &message, 0L);
}

}  // namespace tenon::tcp
