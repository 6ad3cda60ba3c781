#include "base/collectives/switchboard.hpp"

#include "utils/hash.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {
namespace {

// A team's rank 0 takes away what all its other ranks should add. A pacer's channel has no calls of the program's.
void add_digest(Switchboard::Digests& digests, Subscriber& subscriber) {
    const std::uint64_t digest = subscriber.digest();
    if (digest == 0) return;
    const TeamPost& post = subscriber.post();
    const std::uint64_t hash = utils::mix(utils::mix(digest, post.id()), 0);
    const int weight = post.members().rank() == 0 ? 1 - post.members().size() : 1;
    digests.own += hash;
    if ((post.id() & Label::channel_bit) == 0) digests.checksum += hash * static_cast<std::uint64_t>(weight);
}

}  // namespace

Switchboard::Switchboard(Messenger& messenger, Engine& engine, int rank, int ranks) : rank_(rank), ranks_(ranks) {
    for (const PacketKind kind :
         {PacketKind::transfer, PacketKind::dispute, PacketKind::roll_call, PacketKind::pacing}) {
        messenger.route(kind, [this](const Packet& packet) {
            const std::scoped_lock lock(lock_);
            const auto found = entries_.find(packet.label.id);
            if (found == entries_.end()) return;
            found->second.subscriber->post().deliver(packet);
            list(found->second);
        });
    }
    engine.attach(*this);
}

std::uint64_t Switchboard::draw_id() {
    const std::uint64_t id =
        Label::reserved_ids + ++drawn_ * static_cast<std::uint64_t>(ranks_) + static_cast<std::uint64_t>(rank_);
    if (id >= Label::pacer_bit)
        throw Error(fmt::format("a rank can make only {} teams, mailboxes and procedures in all", drawn_ - 1));
    return id;
}

void Switchboard::add(std::shared_ptr<Subscriber> subscriber) {
    const std::scoped_lock lock(lock_);
    if (failure_) std::rethrow_exception(failure_);
    const std::uint64_t id = subscriber->post().id();
    entries_.emplace(id, Entry{std::move(subscriber)});
}

void Switchboard::remove(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    if (const auto removed = entries_.extract(id)) add_digest(of_removed_, *removed.mapped().subscriber);
}

Switchboard::Digests Switchboard::digests() {
    const std::scoped_lock lock(lock_);
    Digests digests = of_removed_;
    for (const auto& [id, entry] : entries_) add_digest(digests, *entry.subscriber);
    return digests;
}

void Switchboard::attend(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    if (const auto found = entries_.find(id); found != entries_.end()) list(found->second);
}

bool Switchboard::has_futures() {
    const std::scoped_lock lock(lock_);
    return std::ranges::any_of(listed_, [](const auto& subscriber) { return subscriber->has_futures(); });
}

std::vector<UnfinishedCall> Switchboard::unfinished() {
    std::vector<UnfinishedCall> calls;
    for (std::size_t index = 0; const std::shared_ptr<Subscriber> subscriber = listed_at(index); ++index) {
        std::optional<UnfinishedCall> call = subscriber->unfinished();
        if (!call) continue;
        call->members = {subscriber, &subscriber->post().members()};
        calls.push_back(std::move(*call));
    }
    return calls;
}

bool Switchboard::advance(bool may_run_program_code) {
    bool moved = false;
    for (std::size_t index = 0; const std::shared_ptr<Subscriber> subscriber = listed_at(index);) {
        moved |= subscriber->advance(may_run_program_code);
        if (subscriber->is_busy() || !unlist_if_idle(subscriber)) ++index;
    }
    return moved;
}

bool Switchboard::review() {
    for (std::size_t index = 0; const std::shared_ptr<Subscriber> subscriber = listed_at(index); ++index)
        subscriber->review();
    return has_futures();
}

bool Switchboard::may_resume_program() {
    const std::scoped_lock lock(lock_);
    return std::ranges::any_of(listed_, [](const auto& subscriber) { return subscriber->may_resume_program(); });
}

void Switchboard::part() {
    for (const auto& subscriber : all()) subscriber->part();
}

void Switchboard::fail(const std::exception_ptr& error) noexcept {
    {
        const std::scoped_lock lock(lock_);
        if (!failure_) failure_ = error;
    }
    for (const auto& subscriber : all()) subscriber->fail(error);
}

std::vector<std::shared_ptr<Subscriber>> Switchboard::all() {
    const std::scoped_lock lock(lock_);
    std::vector<std::shared_ptr<Subscriber>> subscribers;
    subscribers.reserve(entries_.size());
    for (const auto& [id, entry] : entries_) subscribers.push_back(entry.subscriber);
    return subscribers;
}

void Switchboard::list(Entry& entry) {
    if (std::exchange(entry.is_listed, true)) return;
    listed_.push_back(entry.subscriber);
    note_list();
}

void Switchboard::note_list() {
    listed_count_.store(listed_.size(), std::memory_order_relaxed);
    set_busy(!listed_.empty());
}

std::shared_ptr<Subscriber> Switchboard::listed_at(std::size_t index) {
    if (index >= listed_count_.load(std::memory_order_relaxed)) return nullptr;
    const std::scoped_lock lock(lock_);
    return index < listed_.size() ? listed_[index] : nullptr;
}

// Whoever makes a subscriber busy takes the lock afterwards, so one of the two sees the other.
bool Switchboard::unlist_if_idle(const std::shared_ptr<Subscriber>& subscriber) {
    const std::scoped_lock lock(lock_);
    if (subscriber->is_busy()) return false;
    std::erase(listed_, subscriber);
    note_list();
    if (const auto found = entries_.find(subscriber->post().id()); found != entries_.end())
        found->second.is_listed = false;
    return true;
}

}  // namespace tenon::base
