#pragma once

#include "components/common/network/rail.hpp"

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <vector>

namespace tenon::network {

using Links = std::vector<std::unique_ptr<Rail>>;

/// Another rank. Each link talks to that rank's link of the same number.
struct Connection {
    struct RailEndpoint {
        enum class State : std::uint8_t { unused, awaited, answered };

        std::string place;
        std::string address;
        std::unique_ptr<Rail::Peer> peer = nullptr;
        State state = State::unused;
    };

    int rank = 0;
    std::string host;
    std::vector<RailEndpoint> ways;

    // Of messages:
    std::uint32_t sent = 0;
    std::uint32_t received = 0;
    std::map<std::uint32_t, std::vector<std::byte>> early;
    bool has_been_spoken_to = false;
};

/// The ranks that this one has had to do with, and what has gone wrong with them.
class ConnectionTable {
public:
    explicit ConnectionTable(mca::Host host);

    /// Once the links are open.
    void publish(const Links& links);

    /// The job's, which every packet begins with.
    [[nodiscard]] std::uint64_t token() const { return token_; }

    /// Throws, naming both ends, if the rank is out of reach.
    Connection& operator[](int rank) {
        Connection* const contact = known(rank);
        return contact != nullptr ? *contact : meet(rank);
    }

    /// Null before the first use, and for a number that is no rank.
    [[nodiscard]] Connection* known(int rank) const {
        const auto index = static_cast<std::size_t>(rank);
        return index < by_rank_.size() ? by_rank_[index].get() : nullptr;
    }

    /// Null if the connection has failed at once, which counts as `fail`.
    Rail::Peer* peer(Connection& contact, std::size_t link) {
        Rail::Peer* const connected = contact.ways[link].peer.get();
        return connected != nullptr ? connected : connect(contact, link);
    }

    /// The first use of a way starts its timeout, and the first sign of life on it ends that. The timeout begins anew
    /// whenever either rank has been stopped.
    void note_use(Connection& contact, std::size_t link) {
        if (contact.ways[link].state == Connection::RailEndpoint::State::unused) [[unlikely]]
            await(contact, link);
    }
    static void note_answer(Connection& contact, std::size_t link) {
        contact.ways[link].state = Connection::RailEndpoint::State::answered;
    }

    /// The first stands.
    void fail(int rank, const std::string& reason, std::size_t link = 0) noexcept;

    /// Tells the host what has gone wrong, once it is time to. Returns true from then on.
    bool review() { return (!awaited_.empty() || has_failed()) && look_at_the_clock(); }
    [[nodiscard]] bool has_failed() const { return !held_back_.empty(); }

private:
    using Clock = std::chrono::steady_clock;

    struct Awaited {
        Connection* contact;
        std::size_t link;
        Clock::time_point next_check;
        int checks_while_running = 0;  // in a row
    };

    [[gnu::cold]] Connection& meet(int rank);
    [[gnu::cold]] Rail::Peer* connect(Connection& contact, std::size_t link);
    void await(Connection& contact, std::size_t link);
    bool look_at_the_clock();
    void check_first_awaited();
    [[nodiscard]] std::string both_ends(const Connection& contact, std::size_t link) const;

    mca::Host host_;
    const Links* links_ = nullptr;
    std::uint64_t token_;
    std::chrono::nanoseconds timeout_;
    std::vector<std::unique_ptr<Connection>> by_rank_;
    std::deque<Awaited> awaited_;
    std::string held_back_;
    Clock::time_point due_;
    int lost_rank_ = -1;
    bool has_told_ = false;
};

}  // namespace tenon::network
