#include "components/transport/tcp/receiver.hpp"

#include "components/transport/tcp/system_calls.hpp"

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <utility>

namespace tenon::tcp {
namespace {

constexpr unsigned shortest_streak = 4;
constexpr unsigned longest_streak = 256;
constexpr std::chrono::nanoseconds epoll_interval_per_read{100};

// So that a link which always has input does not starve the others.
constexpr unsigned most_reads_without_epoll = 32;

}  // namespace

class Receiver::Requests final : public FrameReader::Requests {
public:
    Requests(Sender& sender, Link& link) : sender_(sender), link_(link) {}

    void on_get(std::shared_ptr<Region> region, std::span<std::byte> part, std::uint64_t id) override {
        sender_.answer_get(link_, std::move(region), part, id);
    }
    void on_flush() override { sender_.answer_flush(link_); }
    void on_flushed() override { Sender::on_flushed(link_); }

private:
    Sender& sender_;
    Link& link_;
};

// After a link's last message it returns once without a system call, so that the caller acts on that message first.
tenon_status Receiver::receive(tenon_message& message) {
    if (Link* const link = std::exchange(current_, nullptr)) {
        if (parse(*link, message)) return TENON_OK;
        if (link->reader.is_in_data()) {
            readable_.push_back(link);
        } else if (!has_sent_.load(std::memory_order_relaxed)) {
            return TENON_RETRY;
        }
    }
    if (!readable_.empty()) return visit_readable(message);
    if (streak_ >= shortest_streak && reads_since_epoll_ < most_reads_without_epoll) {
        const tenon_status status = visit(*streak_link_, message);
        if (status == TENON_OK) return status;
        const bool asks_epoll = poller_.awaits_room() || (status == TENON_RETRY && is_epoll_due());
        return asks_epoll && handle_events() ? TENON_PENDING : status;
    }
    const bool has_worked = handle_events();
    const tenon_status status = visit_readable(message);
    return status == TENON_RETRY && has_worked ? TENON_PENDING : status;
}

bool Receiver::prepare_sleep() {
    begin_streak(nullptr);
    return readable_.empty() && (current_ == nullptr || !current_->reader.has_bytes());
}

[[gnu::noinline]] void Receiver::begin_streak(Link* link) {
    if (streak_ == longest_streak) {
        const std::scoped_lock lock(streak_link_->peer.lock);
        poller_.watch(*streak_link_);
    }
    streak_link_ = link;
    streak_ = 0;
}

[[gnu::noinline]] void Receiver::unwatch_streak_link() {
    const std::scoped_lock lock(streak_link_->peer.lock);
    poller_.unwatch(*streak_link_);
}

bool Receiver::is_epoll_due() const { return Clock::now() - last_epoll_ > streak_ * epoll_interval_per_read; }

[[gnu::noinline]] tenon_status Receiver::visit_readable(tenon_message& message) {
    tenon_status result = TENON_RETRY;
    while (!readable_.empty()) {
        Link& link = *readable_.back();
        readable_.pop_back();
        const tenon_status status = visit(link, message);
        if (status == TENON_OK) return status;
        if (status == TENON_PENDING) result = status;
    }
    return result;
}

// Reads once. Returns TENON_PENDING if that has brought input, but no message.
inline tenon_status Receiver::visit(Link& link, tenon_message& message) {
    if (link.reader.is_holding_back()) [[unlikely]] {
        if (parse(link, message)) return TENON_OK;
        if (link.reader.is_holding_back()) return TENON_RETRY;
    }
    const bool has_read = read(link);
    if (parse(link, message)) return TENON_OK;
    return has_read ? TENON_PENDING : TENON_RETRY;
}

inline bool Receiver::parse(Link& link, tenon_message& message) {
    if (!link.is(Link::State::open)) [[unlikely]]
        return false;
    try {
        Requests requests(sender_, link);
        if (!link.reader.next(shared_, link.peer.receives, requests, message)) return false;
    } catch (const ProtocolError& fault) {
        connector_.refuse(link, fault);
        close(link, EPROTO);
        return false;
    }
    message.source = link.peer.rank;
    current_ = &link;
    has_sent_.store(false, std::memory_order_relaxed);
    return true;
}

inline bool Receiver::read(Link& link) {
    if (!link.is(Link::State::open)) [[unlikely]]
        return false;
    int error = 0;
    const auto from_socket = [&](std::span<iovec> room) -> std::size_t {
        const ssize_t count = receive_bytes(link.socket.descriptor(), room);
        if (count > 0) return static_cast<std::size_t>(count);
        error = count == 0 ? ECONNRESET : errno;
        return 0;
    };
    try {
        link.reader.read(shared_, link.peer.receives, from_socket);
    } catch (const ProtocolError& fault) {
        connector_.refuse(link, fault);
        error = EPROTO;
    }
    if (error == 0) {
        if (&link != streak_link_) begin_streak(&link);
        if (streak_ == longest_streak - 1) unwatch_streak_link();
        streak_ = std::min(streak_ + 1, longest_streak);
        ++reads_since_epoll_;
    } else if (error != EAGAIN && error != EINTR) [[unlikely]] {
        close(link, error);
    }
    return error == 0;
}

// Returns whether it has done any work. The links that have input are left in `readable_`, the first at the back.
[[gnu::noinline]] bool Receiver::handle_events() {
    bool has_worked = false;
    for (const epoll_event& event : poller_.wait(0)) {
        const Poller::Subject subject = Poller::subject_of(event);
        if (subject.rank < 0) {
            connector_.on_event(subject.number);
            continue;
        }
        Link& link = peers_[subject.rank].links[static_cast<std::size_t>(subject.number)];
        if (!link.is(Link::State::open)) {
            connector_.on_event(link);
            has_worked = true;
            continue;
        }
        if ((event.events & EPOLLOUT) != 0) has_worked |= sender_.on_room(link);
        if ((event.events & ~std::uint32_t{EPOLLOUT}) != 0) readable_.push_back(&link);
    }
    std::ranges::reverse(readable_);
    connector_.check_timers();
    reads_since_epoll_ = 0;
    if (streak_ >= shortest_streak) last_epoll_ = Clock::now();
    return has_worked;
}

[[gnu::noinline]] void Receiver::close(Link& link, int error) {
    begin_streak(nullptr);
    const std::scoped_lock lock(link.peer.lock);
    connector_.fail(link, error);
    poller_.close_socket(link);
    link.state = Link::State::closed;
}

}  // namespace tenon::tcp
