#include "components/common/network/connection_table.hpp"

#include "utils/host_name.hpp"
#include "utils/string_list.hpp"

#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace tenon::network {
namespace {

// A connection also breaks when its rank dies. Reporting the break this much later lets the host or the launcher name
// the dead rank as the cause first.
constexpr std::chrono::seconds failure_report_delay{1};

// Packets are raw structures, so ranks can communicate only if their release and byte order are the same.
constexpr const char* wire_format = std::endian::native == std::endian::little
                                        ? "release " PACKAGE_VERSION " (little-endian)"
                                        : "release " PACKAGE_VERSION " (big-endian)";

// The connect timeout is divided into this many checks. A silent rank counts as unreachable when that many consecutive
// checks have not found it stopped.
constexpr int checks_per_timeout = 4;

// The host polls at least ten times a second, so a check that is later than this shows that this rank was stopped.
constexpr std::chrono::seconds longest_delay_while_running{2};

std::uint64_t token_in(utils::Bytes blob) { return utils::take<std::uint64_t>(blob); }

std::string ip_of(const Rail& rail) { return rail.caps().ip ? rail.caps().ip->text() : ""; }

}  // namespace

ConnectionTable::ConnectionTable(mca::Host host)
    : host_(host),
      token_(token_in(host.job_blob())),
      timeout_(host.parameter("transport_connect_timeout").integer),
      by_rank_(static_cast<std::size_t>(host.job().ranks)) {}

// The published list holds the host's name, then kind, IP address, location and address of each rail, then
// `wire_format`.
void ConnectionTable::publish(const Rails& rails) {
    rails_ = &rails;
    utils::StringList published = {utils::host_name()};
    for (const auto& rail : rails)
        published.push_back(
            utils::pack({rail->caps().kind, ip_of(*rail), rail->caps().location, rail->caps().address}));
    published.emplace_back(wire_format);
    host_.publish_bytes("card", utils::pack(published));
}

Connection& ConnectionTable::add_connection(int rank) {
    const utils::StringList published = utils::unpack(host_.lookup_bytes(rank, "card"));
    auto connection = std::make_unique<Connection>();
    connection->rank = rank;
    connection->host = published.at(0);
    if (published.back() != wire_format) {
        const std::string theirs = published.size() == rails_->size() + 2 ? published.back() : "an older release";
        throw std::runtime_error(utils::host_name() + " runs " + wire_format + " of Tenon, and rank " +
                                 std::to_string(rank) + " on " + connection->host + " runs " + theirs +
                                 ". All hosts need the same");
    }
    for (std::size_t index = 0; index < rails_->size(); ++index) {
        const Rail& rail = *(*rails_)[index];
        const utils::StringList theirs = utils::unpack(published.at(1 + index));
        connection->endpoints.push_back({theirs.at(2), theirs.at(3)});
        if (theirs.at(0) != rail.caps().kind)
            throw std::runtime_error(describe_both_ends(*connection, index) + ": one uses " + rail.caps().kind +
                                     ", and the other " + theirs.at(0));
        if (host_.local_rank_of(rank) < 0 && rail.caps().ip && theirs.at(1) == ip_of(rail)) {
            throw std::runtime_error(describe_both_ends(*connection, index) +
                                     ": both hosts have that address. Add the interface to transport_if_exclude");
        }
    }
    return *(by_rank_.at(static_cast<std::size_t>(rank)) = std::move(connection));
}

Rail::Peer* ConnectionTable::connect(Connection& connection, std::size_t rail) {
    Connection::RailEndpoint& endpoint = connection.endpoints[rail];
    try {
        endpoint.peer = (*rails_)[rail]->connect(connection.rank, endpoint.address);
    } catch (const std::runtime_error& error) {
        fail(connection.rank, error.what(), rail);
    }
    return endpoint.peer.get();
}

void ConnectionTable::await(Connection& connection, std::size_t rail) {
    awaited_.push_back({&connection, rail, Clock::now() + timeout_ / checks_per_timeout});
    connection.endpoints[rail].state = Connection::RailEndpoint::State::awaited;
}

void ConnectionTable::fail(int rank, const std::string& reason, std::size_t rail) noexcept {
    if (has_failed()) return;
    const Connection* const connection = known(rank);
    failure_reason_ =
        (connection != nullptr ? describe_both_ends(*connection, rail) : "on " + utils::host_name()) + ": " + reason;
    lost_rank_ = rank;
    report_at_ = Clock::now() + failure_report_delay;
}

bool ConnectionTable::check_deadlines() {
    const auto is_answered = [](const Awaited& one) {
        return one.connection->endpoints[one.rail].state == Connection::RailEndpoint::State::answered;
    };
    while (!awaited_.empty() && is_answered(awaited_.front())) awaited_.pop_front();
    const Clock::time_point now = Clock::now();
    if (!has_failed() && !awaited_.empty() && now > awaited_.front().next_check) check_first_awaited();
    if (!has_failed() || now <= report_at_) return false;
    if (!std::exchange(has_reported_, true)) host_.lose_peer(lost_rank_, failure_reason_);
    return true;
}

// A stopped rank moves to the back of the queue, so that it does not delay the detection of an unreachable one.
void ConnectionTable::check_first_awaited() {
    Awaited& first = awaited_.front();
    if (Clock::now() > first.next_check + longest_delay_while_running) first.checks_while_running = 0;
    const tenon_host* const host = host_.table();
    const bool may_be_stopped =
        TENON_HAS_ENTRY(host, may_be_stopped) && host->may_be_stopped(host, first.connection->rank) != 0;
    first.next_check = Clock::now() + timeout_ / checks_per_timeout;
    if (may_be_stopped) {
        awaited_.push_back({first.connection, first.rail, first.next_check});
        awaited_.pop_front();
    } else if (++first.checks_while_running == checks_per_timeout) {
        lost_rank_ = first.connection->rank;
        failure_reason_ = describe_both_ends(*first.connection, first.rail) +
                          ": no answer within transport_connect_timeout (" +
                          host_.parameter("transport_connect_timeout").text +
                          "). Check the firewall, or choose another network with transport_if_include";
    }
}

std::string ConnectionTable::describe_both_ends(const Connection& connection, std::size_t rail) const {
    return "rank " + std::to_string(host_.job().rank) + " on " + utils::host_name() + " (" +
           (*rails_)[rail]->caps().location + ") cannot reach rank " + std::to_string(connection.rank) + " on " +
           connection.host + " (" + connection.endpoints[rail].location + ")";
}

}  // namespace tenon::network
