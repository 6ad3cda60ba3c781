#pragma once

#include "components/transport/tcp/transport.hpp"
#include "test/components/fake_job.hpp"
#include "utils/string_list.hpp"

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace tenon::tcp {

/// A completion that counts its calls.
struct Done : tenon_completion {
    Done()
        : tenon_completion{[](tenon_completion* self, tenon_status /*status*/) { ++static_cast<Done*>(self)->calls; }} {
    }
    std::atomic<int> calls = 0;
};

inline utils::Bytes bytes_in(const std::string& text) { return std::as_bytes(std::span(text)); }
inline std::span<std::byte> room_in(std::string& text) { return std::as_writable_bytes(std::span(text)); }

/// Ranks that are transports in this process, on loopback. One thread polls them all, so a test decides who runs when.
class TcpJob {
public:
    using Messages = std::vector<std::pair<std::uint64_t, std::string>>;

    explicit TcpJob(int ranks, const std::map<std::string, std::int64_t>& settings = {})
        : host(ranks), inboxes(static_cast<std::size_t>(ranks)) {
        host.parameters = {{"transport_links", 1},
                           {"transport_message_size", 65 << 10},
                           {"transport_connect_timeout", std::chrono::nanoseconds(std::chrono::minutes(1)).count()}};
        for (const auto& [name, value] : settings) host.parameters[name] = value;
        for (int rank = 0; rank < ranks; ++rank) {
            tenon_transport_traits traits{};
            transports_.push_back(std::make_unique<Transport>(host.host(rank), traits));
        }
    }
    TcpJob(const TcpJob&) = delete;
    TcpJob& operator=(const TcpJob&) = delete;

    // A rank that closes would wait for the others, which nothing polls any more.
    ~TcpJob() { host.lost_rank = 0; }

    Transport& operator[](int rank) { return *transports_.at(static_cast<std::size_t>(rank)); }
    Peer& peer(int rank, int other) { return (*this)[rank].connect(other); }
    Messages& inbox(int rank) { return inboxes.at(static_cast<std::size_t>(rank)); }
    std::unique_ptr<Transport> take(int rank) { return std::move(transports_.at(static_cast<std::size_t>(rank))); }

    bool try_send(int from, int to, std::uint64_t tag, const std::string& text = "") {
        return (*this)[from].send(peer(from, to), tag, bytes_in(text));
    }
    bool send(int from, int to, std::uint64_t tag, const std::string& text = "") {
        return poll_until([&] { return try_send(from, to, tag, text); });
    }

    void poll(int rank) {
        tenon_message message{};
        if (!transports_.at(static_cast<std::size_t>(rank)) || (*this)[rank].receive(message) != TENON_OK) return;
        inbox(rank).emplace_back(message.tag, std::string(static_cast<const char*>(message.data), message.size));
        Transport::consume();
    }

    /// Polls those ranks, or else all. Returns false after half a minute.
    template <class Condition>
    bool poll_until(Condition is_met, const std::vector<int>& ranks = {}) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
        while (!is_met()) {
            if (std::chrono::steady_clock::now() > deadline) return false;
            for (int rank = 0; ranks.empty() && rank < std::ssize(transports_); ++rank) poll(rank);
            for (const int rank : ranks) poll(rank);
            std::this_thread::yield();
        }
        return true;
    }

    /// Connects the two, and leaves their inboxes empty.
    bool connect(int from, int to) {
        const bool has_arrived = send(from, to, 0) && poll_until([&] { return !inbox(to).empty(); });
        inbox(to).clear();
        return has_arrived;
    }

    /// Where a rank listens.
    network::Socket::Target address_of(int rank) {
        const std::string card = host.host(rank).lookup_bytes(rank, "card");
        const std::string address = utils::unpack(utils::unpack(card).at(1)).at(3);
        utils::Bytes bytes = bytes_in(address);
        return utils::take<network::Socket::Target>(bytes);
    }

    test::FakeJob host;
    std::vector<Messages> inboxes;

private:
    std::vector<std::unique_ptr<Transport>> transports_;
};

}  // namespace tenon::tcp
