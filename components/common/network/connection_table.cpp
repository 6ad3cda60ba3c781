#include "components/common/network/connection_table.hpp"

#include "utils/host_name.hpp"
#include "utils/string_list.hpp"

#include <bit>

namespace tenon::network {
namespace {

// A connection breaks when its rank fails. The host, or the launcher, gets this long to name that as the cause.
constexpr std::chrono::seconds grace_after_a_break{1};

// Packets are plain structures, which only ranks that have this in common can read.
constexpr const char* wire_format = std::endian::native == std::endian::little
                                        ? "release " PACKAGE_VERSION " (little-endian)"
                                        : "release " PACKAGE_VERSION " (big-endian)";

// A rank that has not answered is given up when it has been found running this many times in a row.
constexpr int checks_per_timeout = 4;

// The host polls ten times a second, so a check that is later than this shows that this rank has been stopped itself.
constexpr std::chrono::seconds longest_delay_while_running{2};

std::uint64_t token_in(utils::Bytes blob) { return utils::take<std::uint64_t>(blob); }

std::string ip_of(const Rail& link) { return link.caps().ip ? link.caps().ip->text() : ""; }

}  // namespace

ConnectionTable::ConnectionTable(mca::Host host)
    : host_(host),
      token_(token_in(host.job_blob())),
      timeout_(host.parameter("transport_connect_timeout").integer),
      by_rank_(static_cast<std::size_t>(host.job().ranks)) {}

void ConnectionTable::publish(const Links& links) {
    links_ = &links;
    utils::StringList card = {utils::host_name()};
    for (const auto& link : links)
        card.push_back(utils::pack({link->caps().kind, ip_of(*link), link->caps().place, link->caps().address}));
    card.emplace_back(wire_format);
    host_.publish_bytes("card", utils::pack(card));
}

Connection& ConnectionTable::meet(int rank) {
    const utils::StringList card = utils::unpack(host_.lookup_bytes(rank, "card"));
    auto contact = std::make_unique<Connection>();
    contact->rank = rank;
    contact->host = card.at(0);
    if (card.back() != wire_format) {
        const std::string theirs = card.size() == links_->size() + 2 ? card.back() : "an older release";
        throw std::runtime_error(utils::host_name() + " runs " + wire_format + " of Tenon, and rank " +
                                 std::to_string(rank) + " on " + contact->host + " runs " + theirs +
                                 ". All hosts need the same");
    }
    for (std::size_t index = 0; index < links_->size(); ++index) {
        const Rail& link = *(*links_)[index];
        const utils::StringList theirs = utils::unpack(card.at(1 + index));
        contact->ways.push_back({theirs.at(2), theirs.at(3)});
        if (theirs.at(0) != link.caps().kind)
            throw std::runtime_error(both_ends(*contact, index) + ": one uses " + link.caps().kind +
                                     ", and the other " + theirs.at(0));
        if (host_.local_rank_of(rank) < 0 && link.caps().ip && theirs.at(1) == ip_of(link)) {
            throw std::runtime_error(both_ends(*contact, index) +
                                     ": both hosts have that address. Add the interface to transport_if_exclude");
        }
    }
    return *(by_rank_.at(static_cast<std::size_t>(rank)) = std::move(contact));
}

Rail::Peer* ConnectionTable::connect(Connection& contact, std::size_t link) {
    Connection::RailEndpoint& way = contact.ways[link];
    try {
        way.peer = (*links_)[link]->connect(contact.rank, way.address);
    } catch (const std::runtime_error& error) {
        fail(contact.rank, error.what(), link);
    }
    return way.peer.get();
}

void ConnectionTable::await(Connection& contact, std::size_t link) {
    awaited_.push_back({&contact, link, Clock::now() + timeout_ / checks_per_timeout});
    contact.ways[link].state = Connection::RailEndpoint::State::awaited;
}

void ConnectionTable::fail(int rank, const std::string& reason, std::size_t link) noexcept {
    if (has_failed()) return;
    const Connection* const contact = known(rank);
    held_back_ = (contact != nullptr ? both_ends(*contact, link) : "on " + utils::host_name()) + ": " + reason;
    lost_rank_ = rank;
    due_ = Clock::now() + grace_after_a_break;
}

bool ConnectionTable::look_at_the_clock() {
    const auto is_answered = [](const Awaited& one) {
        return one.contact->ways[one.link].state == Connection::RailEndpoint::State::answered;
    };
    while (!awaited_.empty() && is_answered(awaited_.front())) awaited_.pop_front();
    const Clock::time_point now = Clock::now();
    if (!has_failed() && !awaited_.empty() && now > awaited_.front().next_check) check_first_awaited();
    if (!has_failed() || now <= due_) return false;
    if (!std::exchange(has_told_, true)) host_.lose_peer(lost_rank_, held_back_);
    return true;
}

// A rank that is stopped goes to the back, so that it hides no other that is out of reach.
void ConnectionTable::check_first_awaited() {
    Awaited& first = awaited_.front();
    if (Clock::now() > first.next_check + longest_delay_while_running) first.checks_while_running = 0;
    const tenon_host* const host = host_.table();
    const bool may_be_stopped =
        TENON_HAS_ENTRY(host, may_be_stopped) && host->may_be_stopped(host, first.contact->rank) != 0;
    first.next_check = Clock::now() + timeout_ / checks_per_timeout;
    if (may_be_stopped) {
        awaited_.push_back({first.contact, first.link, first.next_check});
        awaited_.pop_front();
    } else if (++first.checks_while_running == checks_per_timeout) {
        lost_rank_ = first.contact->rank;
        held_back_ = both_ends(*first.contact, first.link) + ": no answer within transport_connect_timeout (" +
                     host_.parameter("transport_connect_timeout").text +
                     "). Check the firewall, or choose another network with transport_if_include";
    }
}

std::string ConnectionTable::both_ends(const Connection& contact, std::size_t link) const {
    return "rank " + std::to_string(host_.job().rank) + " on " + utils::host_name() + " (" +
           (*links_)[link]->caps().place + ") cannot reach rank " + std::to_string(contact.rank) + " on " +
           contact.host + " (" + contact.ways[link].place + ")";
}

}  // namespace tenon::network
