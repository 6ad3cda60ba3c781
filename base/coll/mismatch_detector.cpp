#include "base/coll/mismatch_detector.hpp"

#include "base/progress/lost_errors.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds time_before_probe{20};

}  // namespace

void MismatchDetector::watch() {
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(watched_, call_id_.number) != call_id_.number) watched_since_ = now;
    if (now - watched_since_ >= time_before_probe) probe_next_rank(call_id_.number);
}

std::string MismatchDetector::blame(std::uint64_t number, const std::string& deed, const char* clause) const {
    const Users& users = users_[number % users_.size()];
    if (users.number != number) return {};
    return users.first->blame(users.last == users.first ? deed : fmt::format("or {} {}", users.last->identity(), deed),
                              clause);
}

bool MismatchDetector::may_counts_differ(std::uint64_t number) {
    record();
    const Call* const call = call_numbered(number);
    return call != nullptr && call->digest == Call::own_counts;
}

void MismatchDetector::report_mismatch(int rank, std::uint64_t number) {
    record();
    send_own_call(rank, number, Type::mismatch);
}

void MismatchDetector::report_error(const std::exception_ptr& error) {
    record();
    Fault fault = Fault::other;
    try {
        std::rethrow_exception(error);
    } catch (const UsageError&) {
        fault = Fault::usage;
    } catch (const SettingError&) {
        fault = Fault::setting;
    } catch (const OutOfMemory&) {
        fault = Fault::memory;
    } catch (...) {
        fault = Fault::other;
    }
    send(0, {call_id_, Type::error_report, fault},
         fmt::format("{} has failed on {}: {}", call_numbered(call_id_.number)->name.text,
                     channel_.group().name_of(channel_.group().rank()), message_of(error)));
}

void MismatchDetector::on_packet(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const auto header = utils::take<Header>(payload);
    Message message{packet.source, header, {reinterpret_cast<const char*>(payload.data()), payload.size()}};
    if (header.call_id.generation < call_id_.generation) return;
    if (header.type <= Type::mismatch) {
        probes_.push_back(std::move(message));
    } else if (header.call_id.generation > call_id_.generation) {
        early_.push_back(std::move(message));
    } else {
        on_error(message);
    }
}

// A probe stays held while it is for a later generation, or for a call that has not begun here.
void MismatchDetector::check_probes() {
    std::erase_if(probes_, [this](const Message& message) {
        const CallId& probed = message.header.call_id;
        if (probed.generation != call_id_.generation) return probed.generation < call_id_.generation;
        if (abort_notice_ && probed.number >= abort_notice_->number) return true;
        if (probed.number > call_id_.number) return false;
        compare(message);
        return true;
    });
}

void MismatchDetector::start_over() {
    call_id_ = {.generation = call_id_.generation + 1};
    probed_ = {};
    users_ = {};
    clear_digest();
    watched_ = 0;
    earliest_error_.reset();
    abort_notice_.reset();
    for (const Message& message : std::exchange(early_, {})) on_error(message);
}

// Null if the call is too old for `history_`.
const Call* MismatchDetector::call_numbered(std::uint64_t number) const {
    return call_id_.number - number < history_.size() ? &history_[number % history_.size()] : nullptr;
}

void MismatchDetector::send(int rank, const Header& header, const std::string& text) {
    std::string packet(reinterpret_cast<const char*>(&header), sizeof header);
    packet.append(text, 0, Packet::longest_text);
    channel_.send(rank, PacketKind::mismatch, std::as_bytes(std::span(packet)));
}

void MismatchDetector::send_own_call(int rank, std::uint64_t number, Type type) {
    const Call* call = call_numbered(number);
    send(rank, {{call_id_.generation, number, call == nullptr ? 0 : call->signature(number)}, type, Fault::usage},
         call == nullptr ? "something else" : call->describe());
}

void MismatchDetector::probe_next_rank(std::uint64_t number) {
    const Group& group = channel_.group();
    if (group.size() > 1 && std::exchange(probed_[number % probed_.size()], number) != number)
        send_own_call((group.rank() + 1) % group.size(), number, Type::probe);
}

// Compares another rank's call with this rank's of the same number.
void MismatchDetector::compare(const Message& message) {
    const CallId& theirs = message.header.call_id;
    const Call* call = call_numbered(theirs.number);
    if (message.header.type == Type::probe && (call == nullptr || call->signature(theirs.number) == theirs.signature)) {
        if (call != nullptr) probe_next_rank(theirs.number);
        return;
    }
    if (message.header.type == Type::mismatch && report_stray_send(message)) return;
    std::array calls = {std::pair(channel_.group().rank(), call == nullptr ? "something else" : call->describe()),
                        std::pair(message.source, message.text)};
    std::ranges::sort(calls);
    send(0, {theirs, Type::error_report, Fault::usage},
         fmt::format("the ranks disagree on a collective call: {} called {}, and {} called {}",
                     channel_.group().name_of(calls[0].first), calls[0].second,
                     channel_.group().name_of(calls[1].first), calls[1].second));
}

// Returns false if the receiver has made a different call. One that no longer remembers the call is further ahead than
// any sound component lets it get.
bool MismatchDetector::report_stray_send(const Message& message) {
    const CallId& theirs = message.header.call_id;
    const Call* const call = call_numbered(theirs.number);
    if (call == nullptr || (theirs.signature != 0 && theirs.signature != call->signature(theirs.number))) return false;
    const Group& group = channel_.group();
    const std::string what = fmt::format("data from {} that {} does not receive", group.name_of(group.rank()),
                                         group.name_of(message.source));
    const std::string text =
        may_counts_differ(theirs.number)
            ? blame(theirs.number,
                    fmt::format("has sent {}, in {}. The ranks' counts may differ", what, call->name.text),
                    "coll.h, offsets: a pair of ranks may disagree on a size, which must end in TENON_MISUSE")
            : blame(theirs.number, fmt::format("has sent {}, though both called {}", what, call->describe()),
                    "team.h, transfers: within a call, one rank's sends to another match that rank's receives");
    if (!text.empty())
        send(0, {theirs, Type::error_report, may_counts_differ(theirs.number) ? Fault::usage : Fault::other}, text);
    return !text.empty();
}

// Rank 0 turns an error_report into an abort, unless it has already aborted that call or an earlier one.
void MismatchDetector::on_error(const Message& message) {
    const std::uint64_t number = message.header.call_id.number;
    if (message.header.type == Type::error_report) {
        if (earliest_error_ && *earliest_error_ <= number) return;
        earliest_error_ = number;
        for (int rank = 0; rank < channel_.group().size(); ++rank) {
            send(rank, {message.header.call_id, Type::abort, message.header.fault}, message.text);
        }
        return;
    }
    switch (message.header.fault) {
        case Fault::usage: abort_notice_ = {number, std::make_exception_ptr(Disagreement(message.text))}; break;
        case Fault::setting: abort_notice_ = {number, std::make_exception_ptr(SettingError(message.text))}; break;
        case Fault::memory: abort_notice_ = {number, std::make_exception_ptr(OutOfMemory(message.text))}; break;
        default: abort_notice_ = {number, std::make_exception_ptr(Error(message.text))};
    }
}

}  // namespace tenon::base
