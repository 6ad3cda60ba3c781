#include "components/common/network/connection_table.hpp"

#include "utils/host_name.hpp"

#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

namespace tenon::network {

ConnectionTable::ConnectionTable(mca::Host host)
    : host_(host), token_(job_token(host)), by_rank_(static_cast<std::size_t>(host.job().ranks)), monitor_(host) {}

void ConnectionTable::publish(const Rails& rails) {
    rails_ = &rails;
    std::vector<LinkAddress> links;
    for (const auto& rail : rails) {
        const Rail::Caps& caps = rail->caps();
        links.push_back({caps.kind, caps.ip ? caps.ip->text() : "", caps.location, caps.address});
    }
    own_ = publish_addresses(host_, std::move(links));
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

Rail::Peer* ConnectionTable::connect(Connection& connection, std::size_t rail) {
    if (!connection.has_addresses) {
        connection.addresses = look_up_addresses(host_, own_, connection.rank);
        connection.has_addresses.store(true, std::memory_order_release);
    }
    Connection::RailEndpoint& endpoint = connection.endpoints[rail];
    try {
        endpoint.peer = (*rails_)[rail]->connect(connection.rank, connection.addresses.links[rail].address);
    } catch (const std::runtime_error& error) {
        fail(connection.rank, error.what(), rail);
    }
    return endpoint.peer.get();
}

void ConnectionTable::await(Connection& connection, std::size_t rail) {
    using State = Connection::RailEndpoint::State;
    std::atomic<State>& state = connection.endpoints[rail].state;
    if (State unused = State::unused; !state.compare_exchange_strong(unused, State::awaited)) return;
    monitor_.await(connection.rank, describe_both_ends(own_, connection.addresses, rail),
                   [&state] { return state == State::answered; });
}

void ConnectionTable::fail(int rank, const std::string& reason, std::size_t rail) noexcept {
    if (has_failed()) return;
    const Connection* const connection = known(rank);
    const bool is_known = connection != nullptr && connection->has_addresses.load(std::memory_order_acquire);
    const std::string where =
        is_known ? describe_both_ends(own_, connection->addresses, rail) : "on " + utils::host_name();
    monitor_.fail(rank, where + ": " + reason);
}

}  // namespace tenon::network
