/* The barrier framework decides how a team synchronises. A barrier is a state machine that never waits for a peer:
 * the host does the waiting, and completes earlier puts before it starts a barrier. The host calls the entries of
 * one barrier from one thread at a time, and not always the same one. Other teams' barriers may be pending or running
 * in other threads meanwhile. */
#ifndef TENON_MCA_BARRIER_H
#define TENON_MCA_BARRIER_H

#include <tenon/mca/component.h>
#include <tenon/mca/team.h>

#define TENON_BARRIER_MAJOR 1
#define TENON_BARRIER_MINOR 0
#define TENON_BARRIER_HEADER {sizeof(tenon_barrier_table), TENON_BARRIER_MAJOR, TENON_BARRIER_MINOR}

typedef struct tenon_barrier_table {
    tenon_table_header header; /* TENON_BARRIER_HEADER */

    /* Required. Fills in the offer and returns TENON_OK, or declines. The offer may depend only on
     * `shape` and on uniform parameters. If one rank declines, all move on to the next candidate. */
    tenon_status (*query)(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer);

    /* Required. Creates this rank's part of the team's barrier. Returns TENON_OK. If any rank returns another
     * status, the other ranks destroy their parts and all move on to the next candidate. */
    tenon_status (*create)(const tenon_host* host, const tenon_team* team, void** barrier);

    /* Required. Frees all that the object holds. Must not wait for a peer. */
    void (*destroy)(void* barrier);

    /* Required. Enters barrier `number`. Numbers count up from 1, and the previous barrier is complete
     * on this rank. Returns as `test` does. */
    tenon_status (*start)(void* barrier, uint64_t number);

    /* Required. Advances the barrier. Returns TENON_OK once every rank has entered it and this rank has no more
     * signals to send, TENON_PENDING until then, or TENON_ERROR. */
    tenon_status (*test)(void* barrier);

    /* Optional. Abandons a pending barrier because the job or a call has failed; only `destroy` follows. Absent:
     * `destroy` must handle a pending barrier. */
    void (*cancel)(void* barrier);

    /* Optional. A fast path for a caller that blocks: like `test`, but it may wait by its own means
     * for some microseconds before it returns TENON_PENDING. Absent: the host only tests. */
    tenon_status (*wait)(void* barrier);

    /* Optional. The round that a pending barrier has reached, counting from 1 in each barrier, for a stall report.
     * Absent: the report names none. */
    uint32_t (*round)(void* barrier);
} tenon_barrier_table;

#endif
