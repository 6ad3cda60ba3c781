/* Small MPI programs in one executable: `scenario NAME [ARGUMENT]`. A scenario aborts the job if something is wrong. */
#ifndef TENON_TEST_MPI_SCENARIOS_SCENARIO_H
#define TENON_TEST_MPI_SCENARIOS_SCENARIO_H

#include <mpi.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) void fail(const char* file, int line, const char* condition);

/* In MPI_COMM_WORLD, once `start` has returned. */
extern int rank, size;
extern const char* argument;

/* Each scenario calls one of them. `main` finalizes, unless the scenario exits. */
void start(void);
void start_with_threads(int level);

bool argument_is(const char* word);
void* zeroed(size_t bytes);

/* Makes `calls` allreduces of one number, and checks them. */
void check_sums(MPI_Comm comm, int calls);

struct resources {
    long heap_bytes, resident_bytes, mappings, descriptors;
};
struct resources resources_in_use(void);

/* Writes a line to the file `said.RANK`. */
__attribute__((format(printf, 1, 2))) void say(const char* format, ...);

/* endurance.c */
void die_at_work(void);
void soak(void);

/* errors.c */
void wrong_arguments(void);
void disagree(void);

/* gpu.c */
void gpu_buffers(void);

/* lifetime.c */
void brief_communicators(void);
void many_communicators(void);
void delete_callbacks(void);
void finalize_at_exit(void);
void spawn(void);

/* process.c */
void describe_process(void);
void fork_children(void);
void start_with_little_memory(void);
void large_type_with_little_memory(void);
void large_calls(void);
void finalize_early(void);

/* progress.c */
void run_ahead(void);
void run_far_ahead(void);
void sparse_alltoallv(void);
void progress_in_barrier(void);
void threads(void);
void straggle(void);

/* results.c */
void sums(void);
void inexact_sums(void);
void extremes(void);
void repeated_calls(void);
void unused_types(void);
void beside_fortran(void);

#endif
