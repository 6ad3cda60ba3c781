#include "base/coll/team_dispatcher.hpp"

#include "utils/hash.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

namespace tenon::base {
namespace {

// In the checksum, a team's rank 0 subtracts what all its other ranks add if their digests are equal to its own. A
// pacer's duplicate team is left out, since the program makes no calls on it.
void add_digest(TeamDispatcher::Digests& digests, ProgressClient& client) {
    const std::uint64_t digest = client.digest();
    if (digest == 0) return;
    const TeamChannel& channel = client.channel();
    const std::uint64_t hash = utils::mix(utils::mix(digest, channel.id()), 0);
    const int weight = channel.group().rank() == 0 ? 1 - channel.group().size() : 1;
    digests.own += hash;
    if ((channel.id() & WireTag::dup_bit) == 0) digests.checksum += hash * static_cast<std::uint64_t>(weight);
}

}  // namespace

TeamDispatcher::TeamDispatcher(AmDispatcher& am_dispatcher, Engine& engine, int rank, int ranks)
    : rank_(rank), ranks_(ranks) {
    for (const PacketKind kind :
         {PacketKind::transfer, PacketKind::mismatch, PacketKind::async_barrier, PacketKind::pacing}) {
        am_dispatcher.route(kind, [this](const Packet& packet) {
            const std::scoped_lock lock(lock_);
            const auto found = entries_.find(packet.wire_tag.id);
            if (found == entries_.end()) return;
            found->second.client->channel().deliver(packet);
            add_to_active(found->second);
        });
    }
    engine.attach(*this);
}

std::uint64_t TeamDispatcher::draw_id() {
    const std::uint64_t id =
        WireTag::reserved_ids + ++drawn_ * static_cast<std::uint64_t>(ranks_) + static_cast<std::uint64_t>(rank_);
    if (id >= WireTag::pacer_bit)
        throw Error(fmt::format("a rank can make only {} teams, mailboxes and procedures in all", drawn_ - 1));
    return id;
}

void TeamDispatcher::add(std::shared_ptr<ProgressClient> client) {
    const std::scoped_lock lock(lock_);
    if (failure_) std::rethrow_exception(failure_);
    const std::uint64_t id = client->channel().id();
    entries_.emplace(id, Entry{std::move(client)});
}

void TeamDispatcher::remove(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    if (const auto removed = entries_.extract(id)) add_digest(of_removed_, *removed.mapped().client);
}

TeamDispatcher::Digests TeamDispatcher::digests() {
    const std::scoped_lock lock(lock_);
    Digests digests = of_removed_;
    for (const auto& [id, entry] : entries_) add_digest(digests, *entry.client);
    return digests;
}

void TeamDispatcher::activate(std::uint64_t id) {
    const std::scoped_lock lock(lock_);
    if (const auto found = entries_.find(id); found != entries_.end()) add_to_active(found->second);
}

bool TeamDispatcher::has_futures() {
    const std::scoped_lock lock(lock_);
    return std::ranges::any_of(active_, [](const auto& client) { return client->has_futures(); });
}

std::vector<UnfinishedCall> TeamDispatcher::unfinished() {
    std::vector<UnfinishedCall> calls;
    for (std::size_t index = 0; const std::shared_ptr<ProgressClient> client = active_at(index); ++index) {
        std::optional<UnfinishedCall> call = client->unfinished();
        if (!call) continue;
        call->group = {client, &client->channel().group()};
        calls.push_back(std::move(*call));
    }
    return calls;
}

void TeamDispatcher::note_probed(std::uint64_t team, std::uint64_t last_made) {
    const std::scoped_lock lock(lock_);
    probed_[team] = last_made;
}

std::unordered_map<std::uint64_t, std::uint64_t> TeamDispatcher::take_probed() {
    const std::scoped_lock lock(lock_);
    return std::exchange(probed_, {});
}

bool TeamDispatcher::advance(bool may_run_program_code) {
    bool moved = false;
    for (std::size_t index = 0; const std::shared_ptr<ProgressClient> client = active_at(index);) {
        moved |= client->advance(may_run_program_code);
        if (client->is_busy() || !deactivate_if_idle(client)) ++index;
    }
    return moved;
}

bool TeamDispatcher::review() {
    for (std::size_t index = 0; const std::shared_ptr<ProgressClient> client = active_at(index); ++index)
        client->review();
    return has_futures();
}

bool TeamDispatcher::may_resume_program() {
    const std::scoped_lock lock(lock_);
    return std::ranges::any_of(active_, [](const auto& client) { return client->may_resume_program(); });
}

void TeamDispatcher::begin_shutdown() {
    for (const auto& client : all()) client->begin_shutdown();
}

void TeamDispatcher::fail(const std::exception_ptr& error) noexcept {
    {
        const std::scoped_lock lock(lock_);
        if (!failure_) failure_ = error;
    }
    for (const auto& client : all()) client->fail(error);
}

std::vector<std::shared_ptr<ProgressClient>> TeamDispatcher::all() {
    const std::scoped_lock lock(lock_);
    std::vector<std::shared_ptr<ProgressClient>> clients;
    clients.reserve(entries_.size());
    for (const auto& [id, entry] : entries_) clients.push_back(entry.client);
    return clients;
}

void TeamDispatcher::add_to_active(Entry& entry) {
    if (std::exchange(entry.is_active, true)) return;
    active_.push_back(entry.client);
    publish_active_count();
}

void TeamDispatcher::publish_active_count() {
    active_count_.store(active_.size(), std::memory_order_relaxed);
    set_busy(!active_.empty());
}

std::shared_ptr<ProgressClient> TeamDispatcher::active_at(std::size_t index) {
    if (index >= active_count_.load(std::memory_order_relaxed)) return nullptr;
    const std::scoped_lock lock(lock_);
    return index < active_.size() ? active_[index] : nullptr;
}

// A thread that makes a client busy calls `activate` afterwards, which takes the lock. So either this function sees
// that the client is busy, or that thread puts it back on the list.
bool TeamDispatcher::deactivate_if_idle(const std::shared_ptr<ProgressClient>& client) {
    const std::scoped_lock lock(lock_);
    if (client->is_busy()) return false;
    std::erase(active_, client);
    publish_active_count();
    if (const auto found = entries_.find(client->channel().id()); found != entries_.end())
        found->second.is_active = false;
    return true;
}

}  // namespace tenon::base
