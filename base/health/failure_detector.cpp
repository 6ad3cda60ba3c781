#include "base/health/failure_detector.hpp"

#include "utils/errno_text.hpp"
#include "utils/host_name.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/random_token.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <utility>

namespace tenon::base {
namespace {

using network::Socket;

constexpr const char* addresses_key = "lookout";
constexpr const char* node_key = "node";
constexpr int milliseconds_between_rounds = 200;
constexpr std::chrono::milliseconds time_to_answer{500};
constexpr std::chrono::seconds time_to_connect{3};
constexpr std::uint32_t most_ranks_in_snapshot = 1 << 16;

Socket::Deadline after(std::chrono::nanoseconds time) { return std::chrono::steady_clock::now() + time; }

struct SnapshotHeader {
    FailureDetector::Reporting reporting;
    std::uint64_t ranks;
};

std::optional<FailureDetector::Snapshot> read_snapshot(const Socket& socket) {
    const Socket::Deadline deadline = after(time_to_answer);
    SnapshotHeader header{};
    if (socket.read(std::as_writable_bytes(std::span(&header, 1)), deadline) != 0 ||
        header.ranks > most_ranks_in_snapshot)
        return std::nullopt;
    FailureDetector::Snapshot snapshot{header.reporting, std::vector<RankStatus>(header.ranks)};
    if (socket.read(std::as_writable_bytes(std::span(snapshot.statuses)), deadline) != 0) return std::nullopt;
    return snapshot;
}

}  // namespace

FailureDetector::FailureDetector(Bootstrap& bootstrap, NodeControlBlock& control_block, Agents agents,
                                 const params::Registry& parameters)
    : bootstrap_(bootstrap),
      control_block_(control_block),
      agents_(std::move(agents)),
      longest_silence_(parameters["lifeline_timeout"].duration()) {
    if (nodes() == 1 || longest_silence_.count() == 0) return;
    while (agents_.at(static_cast<std::size_t>(own_node_)).front() != bootstrap.proc_info().local_ranks.front())
        ++own_node_;
    bootstrap.put_deferred(node_key, std::to_string(own_node_));
    const bool spans_hosts = std::ssize(bootstrap.proc_info().host_ranks) < bootstrap.proc_info().size;
    interfaces_ = network::choose_interfaces(network::list_interfaces(), parameters["transport_if_include"].text,
                                             parameters["transport_if_exclude"].text, spans_hosts);
    interfaces_.resize(std::min(interfaces_.size(), static_cast<std::size_t>(parameters["transport_links"].integer)));
    if (std::cmp_greater_equal(control_block.local_rank_of(bootstrap.proc_info().rank), agents_per_node)) return;
    if (interfaces_.empty() && control_block.local_rank_of(bootstrap.proc_info().rank) == 0) {
        bootstrap.log(
            fmt::format("{} has no interface for lifelines, so its loss may go unnoticed. Name one in "
                        "transport_if_include, or set lifeline_timeout = 0.",
                        utils::host_name()));
    }

    token_ = utils::random_token();
    std::string addresses;
    for (const network::Interface& interface : interfaces_) {
        try {
            listeners_.push_back(Socket::listen_on(
                interface, {parameters["transport_port_min"].integer, parameters["transport_port_max"].integer}));
        } catch (const std::runtime_error& error) {
            throw Error(fmt::format("the lifelines {}. With lifeline_timeout = 0, Tenon does without", error.what()));
        }
        const ListenerAddress published{token_, {interface.address, listeners_.back().port()}};
        addresses.append(reinterpret_cast<const char*>(&published), sizeof published);
    }
    bootstrap.put_deferred(addresses_key, addresses);
    reserve_descriptors();
}

std::vector<int> FailureDetector::targets_of(int node, std::size_t agent) const {
    std::vector<int> targets;
    for (int distance = 1; distance < nodes(); distance *= 2) {
        const std::vector<int>& theirs = agents_[static_cast<std::size_t>((node + distance) % nodes())];
        targets.push_back(theirs[agent % theirs.size()]);
    }
    return targets;
}

// A lifeline that this rank could not accept would break when it shuts down, and be taken for its death. So it holds a
// descriptor for each. If there are too few, all ranks learn that now.
void FailureDetector::reserve_descriptors() {
    const int rank = bootstrap_.proc_info().rank;
    std::size_t lifelines = 0;
    for (int distance = 1, step = 0; distance < nodes(); distance *= 2, ++step) {
        const int source = (own_node_ + nodes() - distance) % nodes();
        ++lifelines;
        for (std::size_t agent = 0; agent < agents_[static_cast<std::size_t>(source)].size(); ++agent)
            lifelines += targets_of(source, agent)[static_cast<std::size_t>(step)] == rank ? 1U : 0U;
    }
    const auto open_one = [] {
        utils::FileDescriptor opened(::eventfd(0, EFD_CLOEXEC));
        if (!opened) throw Error("cannot open the lifelines: " + utils::errno_text());
        return opened;
    };
    stop_ = open_one();
    while (reserve_.size() < lifelines * interfaces_.size()) reserve_.push_back(open_one());
}

void FailureDetector::warn_of_limit(const char* action, int error) const {
    if (has_warned_of_limit_.exchange(true)) return;
    utils::report(fmt::format("rank {} on {} cannot {}: {}.", bootstrap_.proc_info().rank, utils::host_name(), action,
                              Socket::explain(error)));
}

std::vector<FailureDetector::ListenerAddress> FailureDetector::addresses_of(int agent) const {
    const std::string blob = bootstrap_.get(agent, addresses_key);
    utils::Bytes rest = std::as_bytes(std::span(blob));
    std::vector<ListenerAddress> addresses;
    while (!rest.empty() && addresses.size() < interfaces_.size())
        addresses.push_back(utils::take<ListenerAddress>(rest));
    return addresses;
}

void FailureDetector::connect() {
    if (listeners_.empty()) return;
    make_lifelines();
    try {
        thread_ = utils::quiet_thread("tenon-health", [this] { run(); });
    } catch (const std::runtime_error& error) {
        control_block_.raise(bootstrap_.proc_info().rank, NodeControlBlock::Cause::limit, error.what());
        send_last_message();
        throw;
    }
}

void FailureDetector::make_lifelines() {
    const int rank = bootstrap_.proc_info().rank;
    for (const int agent : targets_of(own_node_, static_cast<std::size_t>(control_block_.local_rank_of(rank)))) {
        const std::vector<ListenerAddress> addresses = addresses_of(agent);
        const bool is_on_this_host = std::ranges::binary_search(bootstrap_.proc_info().host_ranks, agent);
        for (std::size_t index = 0; index < addresses.size(); ++index) {
            const network::Interface& own = interfaces_[index];
            reserve_.pop_back();
            // An address that both hosts have would lead back to this one.
            if (!is_on_this_host && own.address == addresses[index].target.address) continue;
            Socket socket = Socket::start_connecting(own, addresses[index].target);
            if (const int error = errno; !socket && Socket::is_limit(error))
                throw Error("cannot connect a lifeline: " + Socket::explain(error));
            connections_.push_back({std::move(socket), addresses[index].token, index, agent});
        }
    }
    const Socket::Deadline deadline = after(time_to_connect);
    bool has_warned = rank != 0;
    std::erase_if(connections_, [&](const Connection& connection) {
        const Message hello{.token = connection.token, .type = Message::Type::hello, .rank = rank};
        const int error = connection.socket ? connection.socket.write(utils::bytes_of(hello), deadline) : ENETUNREACH;
        if (error == 0) connection.socket.keep_alive(longest_silence_);
        if (error != 0 && !std::exchange(has_warned, true)) {
            bootstrap_.log(fmt::format(
                "no lifeline reaches {} by TCP over {} ({}), so a host that is lost may go unnoticed. "
                "Check the firewall, or set lifeline_timeout = 0.",
                bootstrap_.host_of(connection.rank), interfaces_[connection.interface].name, utils::errno_text(error)));
        }
        return error != 0;
    });
}

void FailureDetector::stop() noexcept {
    const std::scoped_lock lock(stop_mutex_);
    if (!thread_.joinable()) return;
    ::eventfd_write(stop_.get(), 1);
    thread_.join();
}

Socket FailureDetector::send_query(int agent, Socket::Deadline deadline) const {
    const std::vector<ListenerAddress> addresses = addresses_of(agent);
    if (addresses.empty()) return {};
    Socket socket = Socket::start_connecting(interfaces_.front(), addresses.front().target);
    if (const int error = errno; !socket && Socket::is_limit(error))
        warn_of_limit("ask other nodes what their ranks are doing", error);
    const Message query{addresses.front().token, Message::Type::query};
    return socket && socket.write(utils::bytes_of(query), deadline) == 0 ? std::move(socket) : Socket();
}

std::optional<FailureDetector::Snapshot> FailureDetector::request_snapshot(int node) const {
    if (node == own_node_ || interfaces_.empty()) return std::nullopt;
    for (const int agent : agents_.at(static_cast<std::size_t>(node))) {
        const Socket socket = send_query(agent, after(time_to_answer));
        if (!socket) continue;
        if (std::optional<Snapshot> snapshot = read_snapshot(socket)) return snapshot;
    }
    return std::nullopt;
}

// A query stays open until it is answered, since new ones would fill the listen backlog of an agent that is stopped for
// hours. The kernel's keepalive probes close it if that host is lost.
bool FailureDetector::may_be_stopped(int rank) {
    const auto shows_it_stopped = [rank](const std::vector<RankStatus>& statuses) {
        return std::ranges::any_of(statuses, [rank](const RankStatus& one) {
            return one.rank == rank && one.state == RankStatus::State::stopped;
        });
    };
    if (control_block_.local_rank_of(rank) >= 0) return shows_it_stopped(control_block_.snapshot());
    if (interfaces_.empty()) return false;
    const std::scoped_lock lock(queries_mutex_);
    bool is_host_up = false;
    for (const int agent : agents_.at(std::stoul(bootstrap_.get(rank, node_key)))) {
        Socket& socket = open_queries_[agent];
        const bool is_new = !socket;
        if (is_new) socket = send_query(agent, after(time_to_answer));
        if (!socket) continue;
        if (is_new) socket.keep_alive(longest_silence_);
        if (!socket.await_input(is_new ? after(time_to_answer) : after({}))) {
            is_host_up = true;
        } else if (const std::optional<Snapshot> snapshot = read_snapshot(std::exchange(socket, {}))) {
            return shows_it_stopped(snapshot->statuses);
        }
    }
    return is_host_up;
}

void FailureDetector::run() noexcept {
    try {
        while (!control_block_.has_failure() && serve_once()) control_block_.check_for_dead_ranks();
        send_last_message();
    } catch (const std::exception& error) {
        control_block_.raise(bootstrap_.proc_info().rank, NodeControlBlock::Cause::transport, error.what());
    }
}

// Waits for input and handles it. Returns false once `stop` has been called.
bool FailureDetector::serve_once() {
    std::vector<pollfd> watched = {{stop_.get(), POLLIN, 0}};
    // A listener stays readable while a limit keeps this rank from accepting, so it is then left out for a round.
    const bool may_accept = after({}) >= next_accept_;
    for (const Socket& listener : listeners_) watched.push_back({may_accept ? listener.descriptor() : -1, POLLIN, 0});
    for (const Connection& connection : connections_) watched.push_back({connection.socket.descriptor(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), milliseconds_between_rounds);
    for (std::size_t index = 0; index < listeners_.size(); ++index) accept_on(index);
    connections_.remove_if([this](Connection& connection) { return !receive_from(connection); });
    return watched.front().revents == 0;
}

void FailureDetector::accept_on(std::size_t interface) {
    while (listeners_[interface].await_input({})) {
        if (!reserve_.empty()) reserve_.pop_back();
        Socket socket = listeners_[interface].accept();
        if (const int error = errno; !socket && Socket::is_limit(error)) {
            warn_of_limit("tell other nodes what its ranks are doing", error);
            next_accept_ = after(std::chrono::milliseconds(milliseconds_between_rounds));
        }
        if (!socket) return;
        connections_.push_back({std::move(socket), token_, interface, -1, after(time_to_connect)});
    }
}

// This function and the next return false when the connection should be closed.
bool FailureDetector::receive_from(Connection& connection) {
    std::span<std::byte> rest = std::as_writable_bytes(std::span(&connection.incoming, 1)).subspan(connection.received);
    const int error = connection.socket.read_some(rest);
    connection.received = (sizeof(Message) - rest.size()) % sizeof(Message);
    if (rest.empty()) return connection.incoming.token == connection.token && on_packet(connection);
    if (connection.rank < 0) return error == 0 && after({}) < connection.hello_deadline;
    if (error == ECONNRESET || error == EPIPE) {
        control_block_.raise(connection.rank, NodeControlBlock::Cause::died);
    } else if (error != 0) {
        control_block_.raise(
            connection.rank, NodeControlBlock::Cause::unreachable,
            fmt::format("{} has heard nothing from that host over {} within lifeline_timeout: {}", utils::host_name(),
                        interfaces_[connection.interface].name, utils::errno_text(error)));
    }
    return error == 0;
}

bool FailureDetector::on_packet(Connection& connection) {
    const Message& message = connection.incoming;
    if (message.rank < 0 || message.rank >= bootstrap_.proc_info().size) return false;
    if (message.type == Message::Type::hello) {
        connection.rank = message.rank;
        connection.socket.keep_alive(longest_silence_);
        return true;
    }
    if (message.type == Message::Type::query) send_snapshot(connection);
    if (message.type == Message::Type::failure && message.cause >= NodeControlBlock::Cause::died &&
        message.cause <= NodeControlBlock::Cause::stalled)
        control_block_.raise(message.rank, message.cause, message.detail.view());
    return false;
}

void FailureDetector::send_snapshot(const Connection& connection) const {
    const std::vector<RankStatus> statuses = control_block_.snapshot();
    const NodeControlBlock::Reports& reports = control_block_.reports();
    // Read this first, since a rank records its report before it clears the flag.
    const bool is_inquiring = reports.is_inquiring;
    const SnapshotHeader header{{after({}) - reports.own.time.load(), reports.own.subject, is_inquiring ? 1U : 0U},
                                statuses.size()};
    const Socket::Deadline deadline = after(time_to_answer);
    if (connection.socket.write(utils::bytes_of(header), deadline) == 0)
        std::ignore = connection.socket.write(std::as_bytes(std::span(statuses)), deadline);
}

void FailureDetector::send_last_message() {
    Message message{0, Message::Type::goodbye};
    if (const std::optional<NodeControlBlock::Failure> failure = control_block_.failure())
        message = {0, Message::Type::failure, failure->cause,
                   0, failure->rank,          NodeControlBlock::Detail::of(failure->detail)};
    for (const Connection& connection : connections_) {
        message.token = connection.token;
        if (connection.rank >= 0) std::ignore = connection.socket.write(utils::bytes_of(message), {});
    }
    connections_.clear();
    listeners_.clear();
}

}  // namespace tenon::base
