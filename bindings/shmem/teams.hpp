// Teams, their contexts, and active sets.
#pragma once

#include "bindings/shmem/session.hpp"

namespace tenon::shmem {

/// Builds a team's entry, with the world PE of each member.
TeamEntry describe(Team members, const shmem_team_config_t& config);

/// The team of an active set that is not the whole world. The first call with a set creates the team, collectively
/// among its members, and uses `p_sync` to do so.
const Team& partial_active_set(int pe_start, int log_pe_stride, int pe_size, long* p_sync);
inline const Team& active_set(int pe_start, int log_pe_stride, int pe_size, long* p_sync) {
    const Team& world = session().world.members;
    return (pe_start | log_pe_stride) == 0 && pe_size == world.size()
               ? world
               : partial_active_set(pe_start, log_pe_stride, pe_size, p_sync);
}

int shmem_team_my_pe(shmem_team_t team);
int shmem_team_n_pes(shmem_team_t team);
int shmem_team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t* config);
int shmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team);
int shmem_team_split_strided(shmem_team_t parent_team, int start, int stride, int size,
                             const shmem_team_config_t* config, long config_mask, shmem_team_t* new_team);
int shmem_team_split_2d(shmem_team_t parent_team, int xrange, const shmem_team_config_t* xaxis_config, long xaxis_mask,
                        shmem_team_t* xaxis_team, const shmem_team_config_t* yaxis_config, long yaxis_mask,
                        shmem_team_t* yaxis_team);
void shmem_team_destroy(shmem_team_t team);

int shmem_ctx_create(long options, shmem_ctx_t* ctx);
int shmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t* ctx);
int shmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t* team);
void shmem_ctx_destroy(shmem_ctx_t ctx);

}  // namespace tenon::shmem
