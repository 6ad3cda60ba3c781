#pragma once

#include "components/transport/tcp/connector.hpp"
#include "components/transport/tcp/frame_reader.hpp"
#include "components/transport/tcp/peer.hpp"
#include "components/transport/tcp/poller.hpp"
#include "components/transport/tcp/sender.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

namespace tenon::tcp {

/// The polling thread's loop. It reads the links, and passes their other events on to the Sender and the Connector.
///
/// Asking epoll costs nothing for idle peers, but a message then takes two system calls. So while one link delivers
/// again and again, it is read without asking, and epoll is asked only at intervals. The interval grows with the length
/// of that streak, as a message on another link becomes less likely. In a long streak the link also leaves the epoll
/// set, which otherwise costs the kernel a wake-up call for each packet.
class Receiver {
public:
    Receiver(PeerTable& peers, Poller& poller, Connector& connector, Sender& sender, FrameReader::Shared shared)
        : peers_(peers), poller_(poller), connector_(connector), sender_(sender), shared_(std::move(shared)) {}

    /// As the entry of transport.h. The message is valid until the next call.
    tenon_status receive(tenon_message& message);

    /// Any thread may call it. A caller that sends has probably acted on the last message.
    void note_send() { has_sent_.store(true, std::memory_order_relaxed); }

    /// Returns false if `receive` has work that the poller's descriptor does not show.
    bool prepare_sleep();

private:
    using Clock = std::chrono::steady_clock;
    class Requests;

    tenon_status visit(Link& link, tenon_message& message);
    bool parse(Link& link, tenon_message& message);
    bool read(Link& link);
    bool handle_events();
    tenon_status visit_readable(tenon_message& message);
    [[nodiscard]] bool is_epoll_due() const;
    void begin_streak(Link* link);
    void unwatch_streak_link();
    void close(Link& link, int error);

    PeerTable& peers_;
    Poller& poller_;
    Connector& connector_;
    Sender& sender_;
    FrameReader::Shared shared_;

    Link* current_ = nullptr;      // it has delivered the last message, and may have read more
    std::vector<Link*> readable_;  // according to epoll, and not read since
    Link* streak_link_ = nullptr;  // the last that has had input
    unsigned streak_ = 0;          // how many reads in a row have found input there
    unsigned reads_since_epoll_ = 0;
    Clock::time_point last_epoll_;
    std::atomic<bool> has_sent_ = false;  // since the last message; only a hint
};

}  // namespace tenon::tcp
