#pragma once

#include "components/transport/tcp/peer.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/socket.hpp"

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <utility>

namespace tenon::tcp {

/// The epoll set of all the transport's sockets. It is level-triggered, so an event that is not handled comes again.
/// Any thread may change the set, and the polling thread waits on it.
class Poller {
public:
    /// What an event is about: a link, or else a socket that belongs to none.
    struct Subject {
        std::int32_t rank;    ///< -1 if it is no link
        std::int32_t number;  ///< the link's index, or else the socket's descriptor
    };

    Poller() : set_(::epoll_create1(EPOLL_CLOEXEC)) {
        if (!set_) throw std::runtime_error("cannot make an epoll set: " + network::Socket::explain(errno));
    }

    [[nodiscard]] int descriptor() const { return set_.get(); }

    /// Watches a socket that belongs to no link, for input.
    void add(const network::Socket& socket) { control(EPOLL_CTL_ADD, socket, {-1, socket.descriptor()}, EPOLLIN); }

    /// Call it before a socket is closed. Closing does not remove it while a child that is being spawned has a copy.
    void remove(const network::Socket& socket) const noexcept {
        ::epoll_ctl(set_.get(), EPOLL_CTL_DEL, socket.descriptor(), nullptr);
    }

    // The caller of these four holds the peer's lock.

    void watch(Link& link) {
        if (link.is_watched || !link.socket) return;
        control(EPOLL_CTL_ADD, link.socket, subject_of(link), EPOLLIN);
        link.is_watched = true;
    }

    /// It does nothing while the link awaits room.
    void unwatch(Link& link) const noexcept {
        if (!link.awaits_room && std::exchange(link.is_watched, false)) remove(link.socket);
    }

    void await_room(Link& link, bool awaits) {
        if (link.awaits_room == awaits) return;
        control(link.is_watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, link.socket, subject_of(link),
                awaits ? EPOLLIN | EPOLLOUT : EPOLLIN);
        link.is_watched = true;
        link.awaits_room = awaits;
        awaiting_room_.fetch_add(awaits ? 1 : -1, std::memory_order_relaxed);
    }

    void close_socket(Link& link) noexcept {
        if (std::exchange(link.awaits_room, false)) awaiting_room_.fetch_sub(1, std::memory_order_relaxed);
        unwatch(link);
        link.socket = {};
        link.can_write = false;
    }

    [[nodiscard]] bool awaits_room() const { return awaiting_room_.load(std::memory_order_relaxed) != 0; }

    /// The result is valid until the next call.
    std::span<const epoll_event> wait(int milliseconds) {
        const int count = ::epoll_wait(set_.get(), events_.data(), static_cast<int>(events_.size()), milliseconds);
        return std::span(events_).first(count < 0 ? 0 : static_cast<std::size_t>(count));
    }

    static Subject subject_of(const epoll_event& event) {
        return std::bit_cast<Subject>(std::uint64_t{event.data.u64});
    }

private:
    static Subject subject_of(const Link& link) { return {link.peer.rank, static_cast<std::int32_t>(link.index)}; }

    void control(int operation, const network::Socket& socket, Subject subject, std::uint32_t events) {
        epoll_event event{.events = events, .data = {.u64 = std::bit_cast<std::uint64_t>(subject)}};
        if (::epoll_ctl(set_.get(), operation, socket.descriptor(), &event) == 0) return;
        throw std::runtime_error(errno == ENOSPC ? "cannot watch a socket. Raise fs.epoll.max_user_watches"
                                                 : "cannot watch a socket: " + network::Socket::explain(errno));
    }

    utils::FileDescriptor set_;
    std::atomic<int> awaiting_room_ = 0;  // a hint for the polling thread
    std::array<epoll_event, 32> events_{};
};

}  // namespace tenon::tcp
