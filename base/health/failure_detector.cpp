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

namespace tenon::base {
namespace {

constexpr const char* cards_key = "lookout";
constexpr const char* node_key = "node";
constexpr int milliseconds_between_rounds = 200;
constexpr std::chrono::milliseconds time_to_answer{500};
constexpr std::chrono::seconds time_to_connect{3};
constexpr std::uint32_t largest_census = 1 << 16;

Socket::Deadline after(std::chrono::nanoseconds time) { return std::chrono::steady_clock::now() + time; }

struct SnapshotHeader {
    FailureDetector::Reporting reporting;
    std::uint64_t ranks;
};

std::optional<FailureDetector::Answer> read_answer(const Socket& socket) {
    const Socket::Deadline deadline = after(time_to_answer);
    SnapshotHeader header{};
    if (socket.read(std::as_writable_bytes(std::span(&header, 1)), deadline) != 0 || header.ranks > largest_census)
        return std::nullopt;
    FailureDetector::Answer answer{header.reporting, std::vector<RankStatus>(header.ranks)};
    if (socket.read(std::as_writable_bytes(std::span(answer.census)), deadline) != 0) return std::nullopt;
    return answer;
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
    interfaces_ = network::choose_interfaces(network::list_interfaces(), parameters["transport_if_include"].text,
                                             parameters["transport_if_exclude"].text, true);
    interfaces_.resize(std::min(interfaces_.size(), static_cast<std::size_t>(parameters["transport_links"].integer)));
    if (std::cmp_greater_equal(control_block.local_rank_of(bootstrap.proc_info().rank), agents_per_node)) return;
    if (interfaces_.empty() && control_block.local_rank_of(bootstrap.proc_info().rank) == 0) {
        bootstrap.log(
            fmt::format("{} has no interface for lifelines, so its loss may go unnoticed. Name one in "
                        "transport_if_include, or set lifeline_timeout = 0.",
                        utils::host_name()));
    }

    token_ = utils::random_token();
    std::string cards;
    for (const network::Interface& interface : interfaces_) {
        const Socket& listener = listeners_.emplace_back(Socket::listen_on(interface.address));
        if (!listener) {
            throw Error(fmt::format(
                "cannot listen on {} ({}) for other hosts: {}. With lifeline_timeout = 0, Tenon does without",
                interface.name, interface.address.text(), utils::errno_text()));
        }
        const Card card{token_, {interface.address, listener.port()}};
        cards.append(reinterpret_cast<const char*>(&card), sizeof card);
    }
    bootstrap.put_deferred(cards_key, cards);
}

std::vector<FailureDetector::Card> FailureDetector::cards_of(int keeper) const {
    const std::string offered = bootstrap_.get(keeper, cards_key);
    utils::Bytes rest = std::as_bytes(std::span(offered));
    std::vector<Card> cards;
    while (!rest.empty() && cards.size() < interfaces_.size()) cards.push_back(utils::take<Card>(rest));
    return cards;
}

void FailureDetector::connect() {
    if (listeners_.empty()) return;
    const int rank = bootstrap_.proc_info().rank;
    const auto place = static_cast<std::size_t>(control_block_.local_rank_of(rank));
    for (int distance = 1; distance < nodes(); distance *= 2) {
        const std::vector<int>& theirs = agents_[static_cast<std::size_t>((own_node_ + distance) % nodes())];
        const int keeper = theirs[place % theirs.size()];
        const std::vector<Card> cards = cards_of(keeper);
        for (std::size_t index = 0; index < cards.size(); ++index) {
            const network::Address& own = interfaces_[index].address;
            if (own == cards[index].place.address) continue;  // it would lead back to this host
            lines_.push_back({Socket::start_connecting(own, cards[index].place), cards[index].token, index, keeper});
        }
    }
    const Socket::Deadline deadline = after(time_to_connect);
    bool has_warned = rank != 0;
    std::erase_if(lines_, [&](const Line& line) {
        const Note hello{.token = line.token, .type = Note::Type::hello, .rank = rank};
        const int error = line.socket ? line.socket.write(utils::bytes_of(hello), deadline) : ENETUNREACH;
        if (error == 0) line.socket.keep_alive(longest_silence_);
        if (error != 0 && !std::exchange(has_warned, true)) {
            bootstrap_.log(
                fmt::format("no lifeline reaches {} by TCP over {} ({}), so a host that is lost may go unnoticed. "
                            "Check the firewall, or set lifeline_timeout = 0.",
                            bootstrap_.host_of(line.rank), interfaces_[line.interface].name, utils::errno_text(error)));
        }
        return error != 0;
    });
    stop_ = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC));
    if (!stop_) throw Error("cannot make an eventfd: " + utils::errno_text());
    thread_ = utils::quiet_thread("tenon-lookout", [this] { run(); });
}

void FailureDetector::stop() noexcept {
    const std::scoped_lock lock(stopping_);
    if (!thread_.joinable()) return;
    ::eventfd_write(stop_.get(), 1);
    thread_.join();
}

Socket FailureDetector::put_question(int keeper, Socket::Deadline deadline) const {
    const std::vector<Card> cards = cards_of(keeper);
    if (cards.empty()) return {};
    Socket socket = Socket::start_connecting(interfaces_.front().address, cards.front().place);
    const Note question{cards.front().token, Note::Type::question};
    return socket && socket.write(utils::bytes_of(question), deadline) == 0 ? std::move(socket) : Socket();
}

std::optional<FailureDetector::Answer> FailureDetector::ask(int node) const {
    if (node == own_node_ || interfaces_.empty()) return std::nullopt;
    for (const int keeper : agents_.at(static_cast<std::size_t>(node))) {
        const Socket socket = put_question(keeper, after(time_to_answer));
        if (!socket) continue;
        if (std::optional<Answer> answer = read_answer(socket)) return answer;
    }
    return std::nullopt;
}

// A question stays open until it is answered, since new ones would fill the backlog of a keeper that is stopped for
// hours. The kernel's probes end it if that host is lost.
bool FailureDetector::may_be_stopped(int rank) {
    const auto shows_it_stopped = [rank](const std::vector<RankStatus>& census) {
        return std::ranges::any_of(census, [rank](const RankStatus& one) {
            return one.rank == rank && one.state == RankStatus::State::stopped;
        });
    };
    if (control_block_.local_rank_of(rank) >= 0) return shows_it_stopped(control_block_.census());
    if (interfaces_.empty()) return false;
    const std::scoped_lock lock(asking_);
    bool is_host_up = false;
    for (const int keeper : agents_.at(std::stoul(bootstrap_.get(rank, node_key)))) {
        Socket& socket = open_questions_[keeper];
        const bool is_new = !socket;
        if (is_new) socket = put_question(keeper, after(time_to_answer));
        if (!socket) continue;
        if (is_new) socket.keep_alive(longest_silence_);
        if (!socket.await_input(is_new ? after(time_to_answer) : after({}))) {
            is_host_up = true;
        } else if (const std::optional<Answer> answer = read_answer(std::exchange(socket, {}))) {
            return shows_it_stopped(answer->census);
        }
    }
    return is_host_up;
}

void FailureDetector::run() noexcept {
    try {
        while (!control_block_.has_failure() && serve_once()) control_block_.look_for_dead_ranks();
        say_farewell();
    } catch (const std::exception& error) {
        control_block_.raise(bootstrap_.proc_info().rank, NodeControlBlock::Cause::transport, error.what());
    }
}

// Returns false when it is told to stop.
bool FailureDetector::serve_once() {
    std::vector<pollfd> watched = {{stop_.get(), POLLIN, 0}};
    for (const Socket& listener : listeners_) watched.push_back({listener.descriptor(), POLLIN, 0});
    for (const Line& line : lines_) watched.push_back({line.socket.descriptor(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), milliseconds_between_rounds);
    for (std::size_t index = 0; index < listeners_.size(); ++index) {
        while (Socket socket = listeners_[index].accept())
            lines_.push_back({std::move(socket), token_, index, -1, after(time_to_connect)});
    }
    lines_.remove_if([this](Line& line) { return !listen_to(line); });
    return watched.front().revents == 0;
}

// These two return false when the line is done with.
bool FailureDetector::listen_to(Line& line) {
    std::span<std::byte> rest = std::as_writable_bytes(std::span(&line.incoming, 1)).subspan(line.received);
    const int error = line.socket.read_some(rest);
    line.received = (sizeof(Note) - rest.size()) % sizeof(Note);
    if (rest.empty()) return line.incoming.token == line.token && on_packet(line);
    if (line.rank < 0) return error == 0 && after({}) < line.to_speak;
    if (error == ECONNRESET || error == EPIPE) {
        control_block_.raise(line.rank, NodeControlBlock::Cause::died);
    } else if (error != 0) {
        control_block_.raise(
            line.rank, NodeControlBlock::Cause::unreachable,
            fmt::format("{} has heard nothing from that host over {} within lifeline_timeout: {}", utils::host_name(),
                        interfaces_[line.interface].name, utils::errno_text(error)));
    }
    return error == 0;
}

bool FailureDetector::on_packet(Line& line) {
    const Note& note = line.incoming;
    if (note.rank < 0 || note.rank >= bootstrap_.proc_info().size) return false;
    if (note.type == Note::Type::hello) {
        line.rank = note.rank;
        line.socket.keep_alive(longest_silence_);
        return true;
    }
    if (note.type == Note::Type::question) answer(line);
    if (note.type == Note::Type::failure && note.cause >= NodeControlBlock::Cause::died &&
        note.cause <= NodeControlBlock::Cause::stalled)
        control_block_.raise(note.rank, note.cause, note.detail.view());
    return false;
}

void FailureDetector::answer(const Line& line) const {
    const std::vector<RankStatus> census = control_block_.census();
    const NodeControlBlock::Reports& reports = control_block_.reports();
    const bool is_inquiring = reports.is_inquiring;  // first, since a report is noted before that ends
    const SnapshotHeader header{{after({}) - reports.own.time.load(), reports.own.subject, is_inquiring ? 1U : 0U},
                                census.size()};
    const Socket::Deadline deadline = after(time_to_answer);
    if (line.socket.write(utils::bytes_of(header), deadline) == 0)
        std::ignore = line.socket.write(std::as_bytes(std::span(census)), deadline);
}

void FailureDetector::say_farewell() {
    Note note{0, Note::Type::goodbye};
    if (const std::optional<NodeControlBlock::Failure> failure = control_block_.failure())
        note = {0, Note::Type::failure, failure->cause,
                0, failure->rank,       NodeControlBlock::Detail::of(failure->detail)};
    for (const Line& line : lines_) {
        note.token = line.token;
        if (line.rank >= 0) std::ignore = line.socket.write(utils::bytes_of(note), {});
    }
    lines_.clear();
    listeners_.clear();
}

}  // namespace tenon::base
