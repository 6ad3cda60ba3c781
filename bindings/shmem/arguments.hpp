// Checks of arguments. Each throws UsageError, which names the argument.
#pragma once

#include "bindings/shmem/session.hpp"

namespace tenon::shmem {

[[noreturn, gnu::cold]] void throw_not(const char* argument, long long value, const char* expected);
[[noreturn, gnu::cold]] void throw_null(const char* argument);
[[noreturn, gnu::cold]] void throw_no_such_pe(const char* argument, int pe, int pes);
[[noreturn, gnu::cold]] void throw_too_many(std::size_t count);
[[noreturn, gnu::cold]] void throw_misaligned(const char* argument, const void* address, std::size_t size);
[[noreturn, gnu::cold]] void throw_no_such_team(const char* argument, shmem_team_t team);
[[noreturn, gnu::cold]] void throw_no_such_context(shmem_ctx_t ctx);

template <class T>
T* not_null(const char* argument, T* pointer) {
    if (pointer == nullptr) [[unlikely]]
        throw_null(argument);
    return pointer;
}

/// For a word that is read or written atomically. `size` is a power of two.
inline void check_alignment(const char* argument, const void* word, std::size_t size) {
    if ((reinterpret_cast<std::uintptr_t>(word) & (size - 1)) != 0) [[unlikely]]
        throw_misaligned(argument, word, size);
}

/// Returns count * element. Throws if that is above PTRDIFF_MAX, so that later arithmetic with strides cannot wrap.
inline std::size_t bytes_in(std::size_t count, std::size_t element) {
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(count, element, &bytes) || bytes > PTRDIFF_MAX) [[unlikely]]
        throw_too_many(count);
    return bytes;
}

/// The bytes from the start of the first of `count` strided elements to the end of the last.
std::size_t extent_of(const char* stride_name, std::ptrdiff_t stride, std::size_t count, std::size_t element);

inline int checked_pe(const char* argument, int pe, const Team& team) {
    if (pe < 0 || pe >= team.size()) [[unlikely]]
        throw_no_such_pe(argument, pe, team.size());
    return pe;
}

inline TeamEntry& team_of(shmem_team_t team, const char* argument = "team") {
    Session& state = session();
    if (team == SHMEM_TEAM_WORLD) return state.world;
    if (team == SHMEM_TEAM_SHARED) return state.shared;
    TeamEntry* const entry = state.teams.find(team);
    if (entry == nullptr) [[unlikely]]
        throw_no_such_team(argument, team);
    return *entry;
}

inline ContextEntry context_of(shmem_ctx_t ctx) {
    Session& state = session();
    if (ctx == SHMEM_CTX_DEFAULT) return {SHMEM_TEAM_WORLD, &state.world};
    const ContextEntry* const entry = state.contexts.find(ctx);
    if (entry == nullptr) [[unlikely]]
        throw_no_such_context(ctx);
    return *entry;
}

/// Translates `pe` from the numbering of the context's team to that of the world.
inline int world_pe(shmem_ctx_t ctx, int pe) {
    const TeamEntry& team = *context_of(ctx).team;
    checked_pe("pe", pe, team.members);
    return team.in_world.empty() ? pe : team.in_world[static_cast<std::size_t>(pe)];
}

}  // namespace tenon::shmem
