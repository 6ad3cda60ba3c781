#include "base/collectives/switchboard.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {

Switchboard::Switchboard(Messenger& messenger, Engine& engine, Board& board, int rank, int ranks)
    : board_(board), rank_(rank), ranks_(ranks) {
    for (const PacketKind kind : {PacketKind::transfer, PacketKind::dispute, PacketKind::roll_call}) {
        messenger.route(kind, [this](const Packet& packet) {
            const std::scoped_lock lock(lock_);
            const auto found = entries_.find(packet.label.id);
            if (found == entries_.end()) return;
            found->second.agenda->post().deliver(packet);
            list(found->second);
        });
    }
    engine.attach(*this);
}

std::uint64_t Switchboard::draw_id() {
    const std::uint64_t id =
        Label::reserved_ids + ++drawn_ * static_cast<std::uint64_t>(ranks_) + static_cast<std::uint64_t>(rank_);
    if (id >= Label::id_limit)
        throw Error(fmt::format("a rank can make only {} teams, mailboxes and procedures in all", drawn_ - 1));
    return id;
}

void Switchboard::add(std::shared_ptr<Agenda> agenda) {
    const std::scoped_lock lock(lock_);
    if (failure_) std::rethrow_exception(failure_);
    const std::uint64_t id = agenda->post().id();
    entries_.emplace(id, Entry{std::move(agenda)});
}

void Switchboard::remove(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    entries_.erase(id);
}

void Switchboard::attend(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    if (const auto found = entries_.find(id); found != entries_.end()) list(found->second);
}

bool Switchboard::has_futures() {
    const std::scoped_lock lock(lock_);
    return std::ranges::any_of(listed_, [](const auto& agenda) { return agenda->has_futures(); });
}

std::vector<UnfinishedCall> Switchboard::unfinished() {
    std::vector<UnfinishedCall> calls;
    for (std::size_t index = 0; const std::shared_ptr<Agenda> agenda = listed_at(index); ++index) {
        std::optional<UnfinishedCall> call = agenda->unfinished();
        if (!call) continue;
        call->members = {agenda, &agenda->post().members()};
        calls.push_back(std::move(*call));
    }
    return calls;
}

bool Switchboard::advance(bool may_run_program_code) {
    bool moved = false;
    for (std::size_t index = 0; const std::shared_ptr<Agenda> agenda = listed_at(index);) {
        moved |= agenda->advance(may_run_program_code);
        if (agenda->is_busy() || !unlist_if_idle(agenda)) ++index;
    }
    return moved;
}

bool Switchboard::review() {
    for (std::size_t index = 0; const std::shared_ptr<Agenda> agenda = listed_at(index); ++index) agenda->review();
    return has_futures();
}

void Switchboard::fail(const std::exception_ptr& error) noexcept {
    std::vector<std::shared_ptr<Agenda>> all;
    {
        const std::scoped_lock lock(lock_);
        if (!failure_) failure_ = error;
        for (const auto& [id, entry] : entries_) all.push_back(entry.agenda);
    }
    for (const auto& agenda : all) agenda->fail(error);
}

void Switchboard::list(Entry& entry) {
    if (std::exchange(entry.is_listed, true)) return;
    listed_.push_back(entry.agenda);
    set_busy(true);
}

std::shared_ptr<Agenda> Switchboard::listed_at(std::size_t index) {
    const std::scoped_lock lock(lock_);
    return index < listed_.size() ? listed_[index] : nullptr;
}

// Whoever makes an agenda busy takes the lock afterwards, so one of the two sees the other.
bool Switchboard::unlist_if_idle(const std::shared_ptr<Agenda>& agenda) {
    const std::scoped_lock lock(lock_);
    if (agenda->is_busy()) return false;
    std::erase(listed_, agenda);
    set_busy(!listed_.empty());
    if (const auto found = entries_.find(agenda->post().id()); found != entries_.end()) found->second.is_listed = false;
    return true;
}

}  // namespace tenon::base
