#include "base/collectives/referee.hpp"

#include "base/progress/lost_errors.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::base {
namespace {

constexpr std::chrono::milliseconds patience{20};

}  // namespace

void Referee::watch() {
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(watched_, stamp_.number) != stamp_.number) watched_since_ = now;
    if (now - watched_since_ >= patience) pass_question_on(stamp_.number);
}

void Referee::challenge(int rank, std::uint64_t number) {
    record();
    ask(rank, number, Form::challenge);
}

void Referee::object(const std::exception_ptr& error) {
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
    send(0, {stamp_, Form::objection, fault},
         fmt::format("{} has failed on {}: {}", call_numbered(stamp_.number)->name.text,
                     post_.members().name_of(post_.members().rank()), message_of(error)));
}

void Referee::hear(const Packet& packet) {
    utils::Bytes payload = packet.payload;
    const auto heading = utils::take<Heading>(payload);
    Note note{packet.source, heading, {reinterpret_cast<const char*>(payload.data()), payload.size()}};
    if (heading.stamp.generation < stamp_.generation) return;
    if (heading.form <= Form::challenge) {
        questions_.push_back(std::move(note));
    } else if (heading.stamp.generation > stamp_.generation) {
        early_.push_back(std::move(note));
    } else {
        judge(note);
    }
}

void Referee::answer_questions() {
    std::erase_if(questions_, [this](const Note& note) {
        const Stamp& asked = note.heading.stamp;
        if (asked.generation != stamp_.generation) return asked.generation < stamp_.generation;
        if (verdict_ && asked.number >= verdict_->number) return true;
        if (asked.number > stamp_.number) return false;
        compare(note);
        return true;
    });
}

void Referee::start_over() {
    stamp_ = {.generation = stamp_.generation + 1};
    asked_ = {};
    clear_digest();
    watched_ = 0;
    earliest_objection_.reset();
    verdict_.reset();
    for (const Note& note : std::exchange(early_, {})) judge(note);
}

const Call* Referee::call_numbered(std::uint64_t number) const {
    return stamp_.number - number < history_.size() ? &history_[number % history_.size()] : nullptr;
}

void Referee::send(int rank, const Heading& heading, const std::string& text) {
    std::string packet(reinterpret_cast<const char*>(&heading), sizeof heading);
    packet.append(text, 0, Packet::longest_text);
    post_.send(rank, PacketKind::dispute, std::as_bytes(std::span(packet)));
}

void Referee::ask(int rank, std::uint64_t number, Form form) {
    const Call* call = call_numbered(number);
    send(rank, {{stamp_.generation, number, call == nullptr ? 0 : call->signature(number)}, form, Fault::usage},
         call == nullptr ? "something else" : call->describe());
}

void Referee::pass_question_on(std::uint64_t number) {
    const Members& members = post_.members();
    if (members.size() > 1 && std::exchange(asked_[number % asked_.size()], number) != number)
        ask((members.rank() + 1) % members.size(), number, Form::question);
}

void Referee::compare(const Note& note) {
    const Stamp& theirs = note.heading.stamp;
    const Call* call = call_numbered(theirs.number);
    if (note.heading.form == Form::question &&
        (call == nullptr || call->signature(theirs.number) == theirs.signature)) {
        if (call != nullptr) pass_question_on(theirs.number);
        return;
    }
    std::array sides = {std::pair(post_.members().rank(), call == nullptr ? "something else" : call->describe()),
                        std::pair(note.source, note.text)};
    std::ranges::sort(sides);
    send(0, {theirs, Form::objection, Fault::usage},
         fmt::format("the ranks disagree on a collective call: {} called {}, and {} called {}",
                     post_.members().name_of(sides[0].first), sides[0].second, post_.members().name_of(sides[1].first),
                     sides[1].second));
}

void Referee::judge(const Note& note) {
    const std::uint64_t number = note.heading.stamp.number;
    if (note.heading.form == Form::objection) {
        if (earliest_objection_ && *earliest_objection_ <= number) return;
        earliest_objection_ = number;
        for (int rank = 0; rank < post_.members().size(); ++rank) {
            send(rank, {note.heading.stamp, Form::verdict, note.heading.fault}, note.text);
        }
        return;
    }
    switch (note.heading.fault) {
        case Fault::usage: verdict_ = {number, std::make_exception_ptr(Disagreement(note.text))}; break;
        case Fault::setting: verdict_ = {number, std::make_exception_ptr(SettingError(note.text))}; break;
        case Fault::memory: verdict_ = {number, std::make_exception_ptr(OutOfMemory(note.text))}; break;
        default: verdict_ = {number, std::make_exception_ptr(Error(note.text))};
    }
}

}  // namespace tenon::base
