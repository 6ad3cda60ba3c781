#include "base/p2p/tag_receiver.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

namespace tenon::base {
namespace {

// A receiver that is merely slower than its sender takes one of that sender's messages more often than this. Beyond the
// reserve, it counts once for each window that the sender has, so a slow receiver soon stops the widening.
constexpr std::chrono::milliseconds wait_before_widening{25};

constexpr std::size_t windows_in_reserve = 32;

// It takes a second or two to find that a job is idle, so the windows then grow by a large step.
constexpr std::size_t widening_when_idle = 8;

constexpr std::chrono::milliseconds time_between_source_checks{200};
constexpr int waits_before_query = 3;

// A rank that shuts down may be about to exit with a failure. By this time it has, and the launcher sees the cause
// first.
constexpr std::chrono::seconds grace_after_end{3};

constexpr std::size_t most_described = 4;  // of the messages that are dropped

std::size_t bytes_of_message(bool is_rts, utils::Bytes body) { return is_rts ? Rts::in(body).size : body.size(); }

std::size_t credit_of_message(bool is_rts, utils::Bytes body) {
    return credit_for(is_rts ? Rts::in(body).head : body.size());
}

bool is_same_type(detail::ElementType first, detail::ElementType second) {
    return first.size == second.size && first.kind == second.kind;
}

[[gnu::cold]] std::exception_ptr mismatch_of(const TagRequest& request, detail::ElementType element,
                                             std::size_t bytes) {
    const TagRequest::Arguments& receive = request.arguments;
    return std::make_exception_ptr(UsageError(
        fmt::format("a message {}: {} sent {} with tag {}, and {} receives it into {}",
                    is_same_type(element, receive.element) ? "is longer than its receive buffer"
                                                           : "has another type than its receive",
                    receive.group.name_of(request.status.source), describe(element, bytes), request.status.tag,
                    receive.group.name_of(receive.group.rank()), describe(receive.element, receive.buffer.size()))));
}

}  // namespace

TagReceiver::TagReceiver(AmDispatcher& am_dispatcher, Rendezvous& rendezvous, Engine& engine, std::size_t window)
    : am_dispatcher_(am_dispatcher),
      rendezvous_(rendezvous),
      engine_(engine),
      window_(window),
      peers_(static_cast<std::size_t>(am_dispatcher.endpoints().size())),
      reserve_(windows_in_reserve * window) {
    for (const PacketKind kind : {PacketKind::tag_eager, PacketKind::tag_rts})
        am_dispatcher.route(kind, [this](const Packet& packet) { on_message(packet); });
    am_dispatcher.route(PacketKind::tag_blocked, [this](const Packet& packet) { on_blocked(packet); });
    am_dispatcher.route(PacketKind::tag_ended, [this](const Packet& packet) { on_ended(packet); });
}

void TagReceiver::start(TagRequest& request) {
    const Envelope& envelope = request.arguments.envelope;
    const std::scoped_lock lock(lock_);
    if (failure_) [[unlikely]]
        std::rethrow_exception(failure_);
    if (const auto found = matcher_.take_message(envelope)) {
        const Unexpected& message = found->message;
        return deliver(request, found->envelope, message.element, message.is_rts, message.body);
    }
    matcher_.post(envelope, &request);
    ++posted_for(envelope.rank);
    if (!blocked_.empty()) [[unlikely]]
        engine_.request_tick();
}

bool TagReceiver::cancel(TagRequest& request) {
    const std::scoped_lock lock(lock_);
    if (!matcher_.withdraw(request.arguments.envelope, &request)) return false;
    --posted_for(request.arguments.envelope.rank);
    request.complete(std::make_exception_ptr(Cancelled("the receive was cancelled")));
    return true;
}

std::optional<TagReceiver::Message> TagReceiver::probe(const Envelope& envelope) {
    const std::scoped_lock lock(lock_);
    if (const auto* const found = matcher_.peek(envelope)) {
        const Unexpected& message = found->message;
        return Message{found->envelope, message.element, bytes_of_message(message.is_rts, message.body)};
    }
    for (auto& [rank, blocked] : blocked_) {
        if ((envelope.rank == rank || envelope.rank == any_rank) && !std::exchange(blocked.is_probed, true))
            engine_.request_tick();
    }
    return std::nullopt;
}

bool TagReceiver::is_check_due(std::atomic<Clock::time_point>& next_check) {
    const Clock::time_point now = Clock::now();
    Clock::time_point due = next_check.load(std::memory_order_relaxed);
    return now >= due && next_check.compare_exchange_strong(due, now + time_between_source_checks);
}

void TagReceiver::check_sources() {
    if (!is_check_due(next_check_)) return;
    const std::scoped_lock lock(lock_);
    for (int source = 0; std::cmp_less(source, peers_.size()); ++source) {
        const std::exception_ptr error = posted_for(source) == 0 ? nullptr : error_if_ended(source);
        if (!error) continue;
        for (const auto& posted : matcher_.posted()) {
            const TagRequest& request = *posted.receive;
            const bool holds_up_program = request.is_blocking() || request.is_awaited() || request.is_waited_for;
            if (posted.envelope.rank != source || !holds_up_program) continue;
            matcher_.withdraw(posted.envelope, posted.receive);
            --posted_for(source);
            posted.receive->complete(error);
        }
        engine_.wake();
    }
}

void TagReceiver::check_source_of_probe(int source) {
    if (source == any_rank || !is_check_due(next_check_of_probe_)) return;
    const std::scoped_lock lock(lock_);
    if (const std::exception_ptr error = error_if_ended(source)) std::rethrow_exception(error);
}

std::exception_ptr TagReceiver::error_if_ended(int source) {
    Peer& peer = state_of(source);
    if (source == rendezvous_.rank()) return nullptr;
    if (peer.waits_seen == waits_before_query - 1) am_dispatcher_.send(source, {PacketKind::tag_query, 0, 0}, {});
    peer.waits_seen = std::min(peer.waits_seen + 1, waits_before_query);
    if (!peer.ended_at || Clock::now() - *peer.ended_at < grace_after_end) return nullptr;
    return std::make_exception_ptr(
        PeerFailed(source, fmt::format("rank {} has shut Tenon down without sending the message that rank {} waits for",
                                       source, rendezvous_.rank())));
}

void TagReceiver::on_ended(const Packet& packet) {
    const std::scoped_lock lock(lock_);
    state_of(packet.source).ended_at = Clock::now();
}

// The message that a receive waits for may be behind those that have used up its sender's credit.
Ticker::Need TagReceiver::tick() {
    const std::scoped_lock lock(lock_);
    Ticker::Need need = Ticker::Need::nothing;
    for (auto next = blocked_.begin(); next != blocked_.end();) {
        const auto [source, blocked] = *next++;
        const std::size_t window = window_ + state_of(source).extra;
        const bool is_wanted = blocked.is_probed || posted_for(source) != 0 || posted_for(any_rank) != 0;
        const std::size_t periods = window <= reserve_ ? 1 : window / window_;
        if (blocked.is_job_idle) {
            widen(source, widening_when_idle);
        } else if (is_wanted || window <= reserve_) {
            need = Ticker::Need::frequent_looks;
            if (Clock::now() - blocked.since > wait_before_widening * static_cast<long>(periods)) widen(source, 2);
        }
    }
    return need;
}

void TagReceiver::unblock_all() {
    const std::scoped_lock lock(lock_);
    for (auto& [rank, blocked] : blocked_) blocked.is_job_idle = true;
    if (!blocked_.empty()) engine_.request_tick();
}

void TagReceiver::close(const std::exception_ptr& error) noexcept {
    const std::scoped_lock lock(lock_);
    if (!failure_) failure_ = error;
    for (const auto& posted : matcher_.posted()) {
        --posted_for(posted.envelope.rank);
        posted.receive->complete(error);
    }
    matcher_.clear_posted();
}

void TagReceiver::drop_messages() {
    const std::scoped_lock lock(lock_);
    dropped_.emplace(Dropped{});
    matcher_.erase_messages_if([this](const Envelope& envelope, const Unexpected& message) {
        drop(envelope, message.element, message.is_rts, message.body);
        return true;
    });
}

TagReceiver::Dropped TagReceiver::dropped() {
    const std::scoped_lock lock(lock_);
    return dropped_.value_or(Dropped{});
}

void TagReceiver::for_each_posted(const std::function<void(const TagRequest&)>& visit) {
    const std::scoped_lock lock(lock_);
    for (const auto& posted : matcher_.posted()) visit(*posted.receive);
}

void TagReceiver::for_each_unexpected(const std::function<void(const Message&)>& visit) {
    const std::scoped_lock lock(lock_);
    for (const auto& one : matcher_.unexpected())
        visit({one.envelope, one.message.element, bytes_of_message(one.message.is_rts, one.message.body)});
}

[[gnu::flatten]] void TagReceiver::on_message(const Packet& packet) {
    utils::Bytes body = packet.payload;
    const auto header = utils::take<TagHeader>(body);
    const bool is_rts = packet.wire_tag.kind == PacketKind::tag_rts;
    if (is_rts) Rts::in(body);
    if (!std::in_range<int>(header.tag) || header.tag < 0 || header.element.size == 0) [[unlikely]]
        throw Error(fmt::format("rank {} sent a malformed message", packet.source));
    const Envelope envelope{packet.wire_tag.id, packet.source, static_cast<int>(header.tag)};

    const std::scoped_lock lock(lock_);
    arrivals_.store(arrivals() + 1, std::memory_order_relaxed);
    if (TagRequest* const request = matcher_.take_receive(envelope)) [[likely]] {
        --posted_for(request->arguments.envelope.rank);
        deliver(*request, envelope, header.element, is_rts, body);
    } else if (dropped_) {
        drop(envelope, header.element, is_rts, body);
    } else {
        matcher_.keep(envelope, {header.element, is_rts, {body.begin(), body.end()}});
    }
}

// The packet is stale if credit is already on its way. A rank's messages to itself are its own memory, and have no
// bound.
void TagReceiver::on_blocked(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const std::scoped_lock lock(lock_);
    if (utils::take<std::uint64_t>(payload) != state_of(packet.source).granted) return;
    if (packet.source == rendezvous_.rank()) return grant(packet.source, window_);
    blocked_.try_emplace(packet.source, Blocked{Clock::now()});
    engine_.request_tick();
}

// It never throws. A message that does not fit is dropped, and its send completes.
void TagReceiver::deliver(TagRequest& request, const Envelope& envelope, detail::ElementType element, bool is_rts,
                          utils::Bytes body) {
    const TagRequest::Arguments& receive = request.arguments;
    std::exception_ptr error;
    try {
        const std::size_t bytes = bytes_of_message(is_rts, body);
        owe_credit(envelope.rank, credit_of_message(is_rts, body));
        request.status = {receive.group.from_world(envelope.rank), envelope.tag, bytes / element.size};
        if (request.status.source < 0) [[unlikely]]
            throw Error(fmt::format("rank {} sent a message on a team that it is not in", envelope.rank));
        if (!is_same_type(element, receive.element) || bytes > receive.buffer.size()) [[unlikely]] {
            if (is_rts) rendezvous_.discard(envelope.rank, body, true);
            error = mismatch_of(request, element, bytes);
        } else if (is_rts) {
            return fetch(request, envelope.rank, body, bytes);
        } else {
            utils::copy_bytes(receive.buffer.data(), body);
        }
    } catch (...) {
        error = std::current_exception();
    }
    request.complete(error);
}

[[gnu::noinline]] void TagReceiver::drop(const Envelope& envelope, detail::ElementType element, bool is_rts,
                                         utils::Bytes body) {
    if (dropped_->count++ < most_described)
        dropped_->first.push_back({envelope, element, bytes_of_message(is_rts, body)});
    if (is_rts) rendezvous_.discard(envelope.rank, body, true);
    owe_credit(envelope.rank, credit_of_message(is_rts, body));
}

[[gnu::noinline]] void TagReceiver::fetch(TagRequest& request, int source, utils::Bytes rts, std::size_t bytes) {
    rendezvous_.accept(source, rts, request.arguments.buffer.first(bytes), nullptr,
                       [this, &request](const std::exception_ptr& error) {
                           request.complete(error);
                           --fetching_;
                       });
    ++fetching_;
}

// One message alone earns a packet only from half of the window, or a series of large ones would get one each.
void TagReceiver::owe_credit(int source, std::size_t credit) {
    std::size_t& owed = state_of(source).owed;
    owed += credit;
    if (owed >= window_ / 4 && (owed != credit || owed >= window_ / 2)) [[unlikely]] {
        grant(source, std::exchange(owed, 0));
    } else if (!blocked_.empty()) [[unlikely]] {
        if (const auto found = blocked_.find(source); found != blocked_.end()) found->second = {Clock::now()};
    }
}

// The window stays wide, because a program that has needed that once will need it again.
void TagReceiver::widen(int source, std::size_t factor) {
    const std::size_t more = (factor - 1) * (window_ + state_of(source).extra);
    state_of(source).extra += more;
    grant(source, more);
    if (more > reserve_) {
        engine_.warn_once_on_node(
            NodeControlBlock::Warning::send_window,
            fmt::format("more messages from rank {} wait for their receives than send_window allows. They are kept "
                        "anyway, because the job could otherwise deadlock. Receive them sooner, or raise send_window.",
                        source));
    }
    reserve_ -= std::min(more, reserve_);
}

[[gnu::noinline]] void TagReceiver::grant(int source, std::size_t credit) {
    blocked_.erase(source);
    am_dispatcher_.send(source, {PacketKind::tag_credit, 0, 0}, utils::bytes_of(state_of(source).granted += credit));
}

}  // namespace tenon::base
