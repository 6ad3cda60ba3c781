#include "base/coll/mismatch_detector.hpp"

#include "base/progress/lost_errors.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds patience{20};

}  // namespace

void MismatchDetector::watch() {
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(watched_, call_id_.number) != call_id_.number) watched_since_ = now;
    if (now - watched_since_ >= patience) pass_question_on(call_id_.number);
}

void MismatchDetector::challenge(int rank, std::uint64_t number) {
    record();
    ask(rank, number, Type::challenge);
}

void MismatchDetector::object(const std::exception_ptr& error) {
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
    send(0, {call_id_, Type::rank_error, fault},
         fmt::format("{} has failed on {}: {}", call_numbered(call_id_.number)->name.text,
                     post_.group().name_of(post_.group().rank()), message_of(error)));
}

void MismatchDetector::on_packet(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const auto header = utils::take<Header>(payload);
    Note note{packet.source, header, {reinterpret_cast<const char*>(payload.data()), payload.size()}};
    if (header.call_id.generation < call_id_.generation) return;
    if (header.type <= Type::challenge) {
        questions_.push_back(std::move(note));
    } else if (header.call_id.generation > call_id_.generation) {
        early_.push_back(std::move(note));
    } else {
        judge(note);
    }
}

void MismatchDetector::answer_questions() {
    std::erase_if(questions_, [this](const Note& note) {
        const CallId& asked = note.header.call_id;
        if (asked.generation != call_id_.generation) return asked.generation < call_id_.generation;
        if (verdict_ && asked.number >= verdict_->number) return true;
        if (asked.number > call_id_.number) return false;
        compare(note);
        return true;
    });
}

void MismatchDetector::start_over() {
    call_id_ = {.generation = call_id_.generation + 1};
    asked_ = {};
    clear_digest();
    watched_ = 0;
    earliest_objection_.reset();
    verdict_.reset();
    for (const Note& note : std::exchange(early_, {})) judge(note);
}

const Call* MismatchDetector::call_numbered(std::uint64_t number) const {
    return call_id_.number - number < history_.size() ? &history_[number % history_.size()] : nullptr;
}

void MismatchDetector::send(int rank, const Header& header, const std::string& text) {
    std::string packet(reinterpret_cast<const char*>(&header), sizeof header);
    packet.append(text, 0, Packet::longest_text);
    post_.send(rank, PacketKind::mismatch, std::as_bytes(std::span(packet)));
}

void MismatchDetector::ask(int rank, std::uint64_t number, Type type) {
    const Call* call = call_numbered(number);
    send(rank, {{call_id_.generation, number, call == nullptr ? 0 : call->signature(number)}, type, Fault::usage},
         call == nullptr ? "something else" : call->describe());
}

void MismatchDetector::pass_question_on(std::uint64_t number) {
    const Group& group = post_.group();
    if (group.size() > 1 && std::exchange(asked_[number % asked_.size()], number) != number)
        ask((group.rank() + 1) % group.size(), number, Type::question);
}

void MismatchDetector::compare(const Note& note) {
    const CallId& theirs = note.header.call_id;
    const Call* call = call_numbered(theirs.number);
    if (note.header.type == Type::question && (call == nullptr || call->signature(theirs.number) == theirs.signature)) {
        if (call != nullptr) pass_question_on(theirs.number);
        return;
    }
    std::array sides = {std::pair(post_.group().rank(), call == nullptr ? "something else" : call->describe()),
                        std::pair(note.source, note.text)};
    std::ranges::sort(sides);
    send(0, {theirs, Type::rank_error, Fault::usage},
         fmt::format("the ranks disagree on a collective call: {} called {}, and {} called {}",
                     post_.group().name_of(sides[0].first), sides[0].second, post_.group().name_of(sides[1].first),
                     sides[1].second));
}

void MismatchDetector::judge(const Note& note) {
    const std::uint64_t number = note.header.call_id.number;
    if (note.header.type == Type::rank_error) {
        if (earliest_objection_ && *earliest_objection_ <= number) return;
        earliest_objection_ = number;
        for (int rank = 0; rank < post_.group().size(); ++rank) {
            send(rank, {note.header.call_id, Type::verdict, note.header.fault}, note.text);
        }
        return;
    }
    switch (note.header.fault) {
        case Fault::usage: verdict_ = {number, std::make_exception_ptr(Disagreement(note.text))}; break;
        case Fault::setting: verdict_ = {number, std::make_exception_ptr(SettingError(note.text))}; break;
        case Fault::memory: verdict_ = {number, std::make_exception_ptr(OutOfMemory(note.text))}; break;
        default: verdict_ = {number, std::make_exception_ptr(Error(note.text))};
    }
}

}  // namespace tenon::base
