/* The kinds of step. All ranks take the steps in the same order, and a step waits only for what the others do in that
 * step or an earlier one. So every sequence is free of deadlock, even if each collective synchronises. */
#ifndef TENON_TEST_MPI_SEEDED_STEPS_H
#define TENON_TEST_MPI_SEEDED_STEPS_H

#include "buffers.h"

/* Writes a line to this rank's log. */
__attribute__((format(printf, 1, 2))) void note(const char* format, ...);

/* Frees both buffers, and logs their hashes. */
void finish_call(const char* name, struct buffer* in, struct buffer* out);

static inline int rank_in(MPI_Comm comm) {
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm) {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

static inline bool is_intercommunicator(MPI_Comm comm) {
    int answer = 0;
    MPI_Comm_test_inter(comm, &answer);
    return answer != 0;
}

/* collectives.c */
void call_any_collective(MPI_Comm comm);
void call_many_small_collectives(MPI_Comm comm);
void call_any_collective_between_groups(MPI_Comm comm);

/* requests.c */
void start_any_request(MPI_Comm comm);
void send_across_a_collective(MPI_Comm comm);
void receive_from_any_source(MPI_Comm comm);
void finish_requests(void);

/* communicators.c: any_communicator gives MPI_COMM_NULL to a rank that is not a member. */
void reset_communicators(void);
void replace_any_communicator(void);
MPI_Comm any_communicator(void);

#endif
