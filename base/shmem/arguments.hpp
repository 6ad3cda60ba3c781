// Checks of arguments. Each throws UsageError, which names the argument.
#pragma once

#include "base/shmem/session.hpp"

namespace tenon::shmem {

[[noreturn, gnu::cold]] void throw_not(const char* argument, long long value, const char* expected);
[[noreturn, gnu::cold]] void throw_null(const char* argument);
[[noreturn, gnu::cold]] void throw_no_such_pe(const char* argument, int pe, int pes);
[[noreturn, gnu::cold]] void throw_too_many(std::size_t count);

template <class T>
T* not_null(const char* argument, T* pointer) {
    if (pointer == nullptr) [[unlikely]]
        throw_null(argument);
    return pointer;
}

/// Not so large that a stride could make it wrap.
inline std::size_t bytes_in(std::size_t count, std::size_t element) {
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(count, element, &bytes) || bytes > PTRDIFF_MAX) [[unlikely]]
        throw_too_many(count);
    return bytes;
}

/// From the first of so many elements to the end of the last.
std::size_t extent_of(const char* stride_name, std::ptrdiff_t stride, std::size_t count, std::size_t element);

inline int checked_pe(const char* argument, int pe, const Team& team) {
    if (pe < 0 || pe >= team.size()) [[unlikely]]
        throw_no_such_pe(argument, pe, team.size());
    return pe;
}

inline tenon_shmem_team& team_of(shmem_team_t team) {
    Session& state = session();
    if (team == SHMEM_TEAM_WORLD) return state.world;
    if (team == SHMEM_TEAM_INVALID) throw UsageError("team is SHMEM_TEAM_INVALID");
    return team == SHMEM_TEAM_SHARED ? state.shared : *team;
}

inline shmem_team_t team_of(shmem_ctx_t ctx) {
    if (ctx == SHMEM_CTX_INVALID) throw UsageError("ctx is SHMEM_CTX_INVALID");
    return ctx == SHMEM_CTX_DEFAULT ? SHMEM_TEAM_WORLD : ctx->team;
}

/// The PE of the world that a context calls `pe`.
inline int world_pe(shmem_ctx_t ctx, int pe) {
    const tenon_shmem_team& team = team_of(team_of(ctx));
    checked_pe("pe", pe, team.members);
    return team.in_world.empty() ? pe : team.in_world[static_cast<std::size_t>(pe)];
}

}  // namespace tenon::shmem
