#include "bindings/shmem/teams.hpp"

#include "base/api/shmem_backend.hpp"
#include "bindings/shmem/access.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tenon::shmem {
namespace {

constexpr int refused = -1;

shmem_team_config_t config_in(const shmem_team_config_t* config, long mask) {
    return (mask & SHMEM_TEAM_NUM_CONTEXTS) == 0 ? shmem_team_config_t{} : *not_null("config", config);
}

/// Runs `split`, and stores the new team's handle if this PE is a member. Returns false on all PEs of the parent if any
/// of them runs out of memory.
template <class Split>
bool try_split(const Team& parent, Split split, const shmem_team_config_t& config, shmem_team_t& handle) {
    Team members;
    int has_room = 1;
    try {
        members = split();
    } catch (const OutOfMemory& error) {
        explain("a split", error);
        has_room = 0;
    }
    if (parent.allreduce(has_room, min) == 0) return false;
    if (!members) return true;
    const std::scoped_lock lock(session().mutex);
    if (session().teams.is_full())
        throw OutOfMemory("this PE has too many teams. Destroy those that it no longer uses");
    handle = session().teams.add(describe(std::move(members), config));
    return true;
}

// Broadcasts the first PE's `word` to an active set that has no team yet, using only atomics on pSync:
//
//     others -> first   increment p_sync[0]; the first PE waits until all have arrived
//     first -> others   write the word to p_sync[1], and then increment p_sync[0]
//
// Each PE resets its own pSync before it lets another PE continue.
std::uint64_t share_first_word(std::uint64_t word, const std::vector<int>& pes, long* p_sync) {
    auto* const own = reinterpret_cast<std::uint64_t*>(memory().in_heap("pSync", p_sync, 2 * sizeof(long)));
    check_alignment("pSync", p_sync, sizeof(long));
    const bool is_first = shmem_my_pe() == pes.front();
    if (load(own) >= (is_first ? pes.size() : 1) || load(own + 1) != 0)
        throw UsageError("pSync is not filled with SHMEM_SYNC_VALUE");
    if (!is_first) shmem_atomic_fetch_inc<long>(SHMEM_CTX_DEFAULT, p_sync, pes.front());
    memory().wait_until([&] { return load(own) == (is_first ? pes.size() - 1 : 1); });
    std::atomic_ref(own[0]).store(0);
    if (!is_first) return std::atomic_ref(own[1]).exchange(0);
    for (const int pe : std::span(pes).subspan(1)) {
        shmem_atomic_swap<long>(SHMEM_CTX_DEFAULT, p_sync + 1, static_cast<long>(word), pe);
        shmem_atomic_fetch_inc<long>(SHMEM_CTX_DEFAULT, p_sync, pe);
    }
    return word;
}

std::vector<int> pes_in(int pe_start, int log_pe_stride, int pe_size) {
    const Team& world = session().world.members;
    checked_pe("PE_start", pe_start, world);
    if (log_pe_stride < 0 || log_pe_stride > 31) throw_not("logPE_stride", log_pe_stride, "from 0 to 31");
    if (pe_size < 1 || pe_start + (std::int64_t{pe_size - 1} << log_pe_stride) >= world.size()) {
        throw UsageError(fmt::format(
            "PE_size is {}, which does not fit: PE_start is {}, logPE_stride is {}, and the PEs are 0 to {}", pe_size,
            pe_start, log_pe_stride, world.size() - 1));
    }
    std::vector<int> pes;
    while (std::ssize(pes) < pe_size) pes.push_back(pe_start + static_cast<int>(pes.size() << log_pe_stride));
    if (!std::ranges::binary_search(pes, world.rank()))
        throw UsageError(fmt::format("PE {} is not in the active set of PE_start {}, logPE_stride {} and PE_size {}",
                                     world.rank(), pe_start, log_pe_stride, pe_size));
    return pes;
}

}  // namespace

TeamEntry describe(Team members, const shmem_team_config_t& config) {
    TeamEntry team{std::move(members), config};
    for (int pe = 0; pe < team.members.size(); ++pe)
        team.in_world.push_back(*team.members.translate(pe, session().world.members));
    return team;
}

const Team& partial_active_set(int pe_start, int log_pe_stride, int pe_size, long* p_sync) {
    Session& state = session();
    const Team& world = state.world.members;
    const std::array key = {pe_start, log_pe_stride, pe_size};
    std::unique_lock lock(state.mutex);
    const auto [set, is_new] = state.active_sets.try_emplace(key);
    if (set->second) return set->second;
    if (!is_new) throw UsageError("another thread of this PE is in a collective on the same active set");
    lock.unlock();
    const std::vector<int> pes = pes_in(pe_start, log_pe_stride, pe_size);
    Team team = detail::ShmemBackend::form_team(
        world, pes, [&](std::uint64_t word) { return share_first_word(word, pes, p_sync); });
    lock.lock();
    return set->second = std::move(team);
}

int shmem_team_my_pe(shmem_team_t team) { return team == SHMEM_TEAM_INVALID ? -1 : team_of(team).members.rank(); }

int shmem_team_n_pes(shmem_team_t team) { return team == SHMEM_TEAM_INVALID ? -1 : team_of(team).members.size(); }

int shmem_team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t* config) {
    if (team == SHMEM_TEAM_INVALID) return refused;
    const TeamEntry& entry = team_of(team);
    if ((config_mask & SHMEM_TEAM_NUM_CONTEXTS) != 0) *not_null("config", config) = entry.config;
    return 0;
}

int shmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team) {
    const Team* const from = src_team == SHMEM_TEAM_INVALID ? nullptr : &team_of(src_team, "src_team").members;
    const Team* const to = dest_team == SHMEM_TEAM_INVALID ? nullptr : &team_of(dest_team, "dest_team").members;
    if (from == nullptr || to == nullptr || src_pe < 0 || src_pe >= from->size()) return -1;
    return from->translate(src_pe, *to).value_or(-1);
}

int shmem_team_split_strided(shmem_team_t parent_team, int start, int stride, int size,
                             const shmem_team_config_t* config, long config_mask, shmem_team_t* new_team) {
    *not_null("new_team", new_team) = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID) return refused;
    const Team& parent = team_of(parent_team, "parent_team").members;
    const std::int64_t last = start + std::int64_t{stride} * (std::int64_t{size} - 1);
    if (size < 1 || (stride == 0 && size > 1) || std::min<std::int64_t>(start, last) < 0 ||
        std::max<std::int64_t>(start, last) >= parent.size())
        return refused;
    const auto split = [&] { return parent.strided_subset(start, size, stride); };
    return try_split(parent, split, config_in(config, config_mask), *new_team) ? 0 : refused;
}

int shmem_team_split_2d(shmem_team_t parent_team, int xrange, const shmem_team_config_t* xaxis_config, long xaxis_mask,
                        shmem_team_t* xaxis_team, const shmem_team_config_t* yaxis_config, long yaxis_mask,
                        shmem_team_t* yaxis_team) {
    *not_null("xaxis_team", xaxis_team) = *not_null("yaxis_team", yaxis_team) = SHMEM_TEAM_INVALID;
    if (parent_team == SHMEM_TEAM_INVALID) return refused;
    const Team& parent = team_of(parent_team, "parent_team").members;
    if (xrange < 1) return refused;
    const auto row = [&] { return parent.split(parent.rank() / xrange); };
    const auto column = [&] { return parent.split(parent.rank() % xrange); };
    if (try_split(parent, row, config_in(xaxis_config, xaxis_mask), *xaxis_team) &&
        try_split(parent, column, config_in(yaxis_config, yaxis_mask), *yaxis_team))
        return 0;
    shmem::shmem_team_destroy(std::exchange(*xaxis_team, SHMEM_TEAM_INVALID));
    return refused;
}

void shmem_team_destroy(shmem_team_t team) {
    if (team == SHMEM_TEAM_INVALID) return;
    if (team == SHMEM_TEAM_WORLD || team == SHMEM_TEAM_SHARED) throw UsageError("team is a predefined one");
    Session& state = session();
    state.runtime.flush();  // completes the operations of the team's contexts
    TeamEntry ending;       // declared first, so that the team is released after the mutex is unlocked
    const std::scoped_lock lock(state.mutex);
    for (shmem_ctx_t ctx : team_of(team).contexts) state.contexts.remove(ctx);
    ending = state.teams.remove(team);
}

int shmem_ctx_create(long options, shmem_ctx_t* ctx) {
    return shmem::shmem_team_create_ctx(SHMEM_TEAM_WORLD, options, ctx);
}

int shmem_team_create_ctx(shmem_team_t team, long /*options*/, shmem_ctx_t* ctx) {
    *not_null("ctx", ctx) = SHMEM_CTX_INVALID;
    if (team == SHMEM_TEAM_INVALID) return refused;
    Session& state = session();
    const std::scoped_lock lock(state.mutex);
    TeamEntry& entry = team_of(team);
    if (state.contexts.is_full()) return refused;
    *ctx = *entry.contexts.insert(state.contexts.add({team, &entry})).first;
    return 0;
}

int shmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t* team) {
    *not_null("team", team) = ctx == SHMEM_CTX_INVALID ? SHMEM_TEAM_INVALID : context_of(ctx).handle;
    return ctx == SHMEM_CTX_INVALID ? refused : 0;
}

void shmem_ctx_destroy(shmem_ctx_t ctx) {
    if (ctx == SHMEM_CTX_INVALID) return;
    if (ctx == SHMEM_CTX_DEFAULT) throw UsageError("ctx is SHMEM_CTX_DEFAULT");
    shmem::shmem_ctx_quiet(ctx);
    const std::scoped_lock lock(session().mutex);
    context_of(ctx).team->contexts.erase(ctx);
    session().contexts.remove(ctx);
}

}  // namespace tenon::shmem
