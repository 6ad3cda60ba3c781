#include "components/common/network/connection_table.hpp"

#include "utils/host_name.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/string_list.hpp"

#include <bit>
#include <cstdint>
#include <mutex>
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
    std::atomic<Connection*>& entry = by_rank_.at(static_cast<std::size_t>(rank));
    const std::scoped_lock lock(lock_);
    if (entry == nullptr) entry.store(&connections_.emplace_back(rank, rails_->size()), std::memory_order_release);
    return *entry;
}

// A connection that this misses is added under `lock_` later, so its users see all that the caller has done before.
void ConnectionTable::await_lock_holders() {
    for (std::size_t index = 0;; ++index) {
        std::unique_lock table(lock_);
        if (index == connections_.size()) return;
        Connection& connection = connections_[index];
        table.unlock();
        const std::scoped_lock lock(connection.lock);
    }
}

void ConnectionTable::look_up(Connection& connection) {
    const int rank = connection.rank;
    const utils::StringList published = utils::unpack(host_.lookup_bytes(rank, "card"));
    connection.host = published.at(0);
    if (published.back() != wire_format) {
        const std::string theirs = published.size() == rails_->size() + 2 ? published.back() : "an older release";
        throw std::runtime_error(utils::host_name() + " runs " + wire_format + " of Tenon, and rank " +
                                 std::to_string(rank) + " on " + connection.host + " runs " + theirs +
                                 ". All hosts need the same");
    }
    for (std::size_t index = 0; index < rails_->size(); ++index) {
        const Rail& rail = *(*rails_)[index];
        const utils::StringList theirs = utils::unpack(published.at(1 + index));
        connection.endpoints[index].location = theirs.at(2);
        connection.endpoints[index].address = theirs.at(3);
        if (theirs.at(0) != rail.caps().kind)
            throw std::runtime_error(describe_both_ends(connection, index) + ": one uses " + rail.caps().kind +
                                     ", and the other " + theirs.at(0));
        if (host_.local_rank_of(rank) < 0 && rail.caps().ip && theirs.at(1) == ip_of(rail)) {
            throw std::runtime_error(describe_both_ends(connection, index) +
                                     ": both hosts have that address. Add the interface to transport_if_exclude");
        }
    }
    connection.has_addresses.store(true, std::memory_order_release);
}

Rail::Peer* ConnectionTable::connect(Connection& connection, std::size_t rail) {
    if (!connection.has_addresses) look_up(connection);
    Connection::RailEndpoint& endpoint = connection.endpoints[rail];
    try {
        endpoint.peer = (*rails_)[rail]->connect(connection.rank, endpoint.address);
    } catch (const std::runtime_error& error) {
        fail(connection.rank, error.what(), rail);
    }
    return endpoint.peer.get();
}

void ConnectionTable::await(Connection& connection, std::size_t rail) {
    auto unused = Connection::RailEndpoint::State::unused;
    if (!connection.endpoints[rail].state.compare_exchange_strong(unused, Connection::RailEndpoint::State::awaited))
        return;
    const std::scoped_lock lock(lock_);
    awaited_.push_back({&connection, rail, Clock::now() + timeout_ / checks_per_timeout});
    has_awaited_ = true;
}

void ConnectionTable::fail(int rank, const std::string& reason, std::size_t rail) noexcept {
    if (has_failed()) return;
    const Connection* const connection = known(rank);
    const bool is_known = connection != nullptr && connection->has_addresses.load(std::memory_order_acquire);
    record_failure(rank,
                   (is_known ? describe_both_ends(*connection, rail) : "on " + utils::host_name()) + ": " + reason,
                   Clock::now() + failure_report_delay);
}

void ConnectionTable::record_failure(int rank, std::string reason, Clock::time_point report_at) {
    const std::scoped_lock lock(lock_);
    if (has_failed()) return;
    failure_reason_ = std::move(reason);
    lost_rank_ = rank;
    report_at_ = report_at;
    has_failed_.store(true, std::memory_order_release);
}

bool ConnectionTable::check_deadlines() {
    if (Awaited* const first = has_failed() ? nullptr : first_awaited()) {
        if (!may_be_stopped_.valid()) {
            if (Clock::now() > first->next_check) begin_check(*first);
        } else if (may_be_stopped_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
            end_check(*first, may_be_stopped_.get());
        }
    }
    if (!has_failed() || Clock::now() <= report_at_) return false;
    if (!std::exchange(has_reported_, true)) host_.lose_peer(lost_rank_, failure_reason_);
    return true;
}

// Drops the endpoints at the front that have answered, unless the first is being checked. Returns null if none is left.
ConnectionTable::Awaited* ConnectionTable::first_awaited() {
    const std::scoped_lock lock(lock_);
    while (!may_be_stopped_.valid() && !awaited_.empty() && awaited_.front().is_answered()) awaited_.pop_front();
    if (!awaited_.empty()) return &awaited_.front();
    has_awaited_ = false;
    return nullptr;
}

// The host's answer may take seconds, and no rank's packets are received while the polling thread waits. So a thread of
// its own asks. If none can be started, the polling thread asks in `get`.
void ConnectionTable::begin_check(Awaited& first) {
    if (Clock::now() > first.next_check + longest_delay_while_running) first.checks_while_running = 0;
    const auto ask = [host = host_.table(), rank = first.connection->rank] {
        return TENON_HAS_ENTRY(host, may_be_stopped) && host->may_be_stopped(host, rank) != 0;
    };
    const utils::SignalsBlocked blocked;
    may_be_stopped_ = std::async(std::launch::async | std::launch::deferred, ask);
}

// A stopped rank moves to the back of the queue, so that it does not delay the detection of an unreachable one.
void ConnectionTable::end_check(Awaited& first, bool may_be_stopped) {
    if (first.is_answered()) return;
    first.next_check = Clock::now() + timeout_ / checks_per_timeout;
    if (may_be_stopped) {
        const std::scoped_lock lock(lock_);
        awaited_.push_back({first.connection, first.rail, first.next_check});
        awaited_.pop_front();
    } else if (++first.checks_while_running == checks_per_timeout) {
        record_failure(first.connection->rank,
                       describe_both_ends(*first.connection, first.rail) +
                           ": no answer within transport_connect_timeout (" +
                           host_.parameter("transport_connect_timeout").text +
                           "). Check the firewall, or choose another network with transport_if_include",
                       {});
    }
}

std::string ConnectionTable::describe_both_ends(const Connection& connection, std::size_t rail) const {
    return "rank " + std::to_string(host_.job().rank) + " on " + utils::host_name() + " (" +
           (*rails_)[rail]->caps().location + ") cannot reach rank " + std::to_string(connection.rank) + " on " +
           connection.host + " (" + connection.endpoints[rail].location + ")";
}

}  // namespace tenon::network
