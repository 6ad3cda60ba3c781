/* seeded LOG FIRST-SEED SEEDS STEPS: makes a random legal sequence of MPI calls for each seed.
 *
 * Rank R writes to LOG.R each call, and then a hash of each of its buffers, inputs, holes and guards included. The logs
 * depend only on the arguments, and on the ranks and their hosts. So those of two runs must be equal. */
#include "random.h"
#include "steps.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

uint64_t shared, own;

static FILE* log_file;
static long seed, step;

void note(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(log_file, "seed %ld, step %ld: ", seed, step);
    vfprintf(log_file, format, arguments);
    fputc('\n', log_file);
    fflush(log_file); /* so that the log of a job that hangs ends with the call */
    va_end(arguments);
}

void finish_call(const char* name, struct buffer* in, struct buffer* out) {
    note("%s left %016" PRIx64 " and %016" PRIx64, name, finish_buffer(in), finish_buffer(out));
}

static void take_any_step(void) {
    const int kind = below(&shared, 100);
    MPI_Comm comm = any_communicator();
    if (kind < 8) {
        replace_any_communicator();
    } else if (kind < 11) {
        finish_requests();
    } else if (comm == MPI_COMM_NULL) {
        return;
    } else if (is_intercommunicator(comm)) {
        call_any_collective_between_groups(comm);
    } else if (kind < 19) {
        start_any_request(comm);
    } else if (kind < 22) {
        send_across_a_collective(comm);
    } else if (kind < 25) {
        receive_from_any_source(comm);
    } else if (kind < 26) {
        call_many_small_collectives(comm);
    } else {
        call_any_collective(comm);
    }
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const int rank = rank_in(MPI_COMM_WORLD);
    if (argc != 5 || size_of(MPI_COMM_WORLD) > most_ranks) {
        fprintf(stderr, "usage: seeded LOG FIRST-SEED SEEDS STEPS, on up to %d ranks\n", most_ranks);
        return 2;
    }
    char path[4096];
    snprintf(path, sizeof path, "%s.%d", argv[1], rank);
    log_file = fopen(path, "w");
    if (!log_file) {
        perror(path);
        return 1;
    }
    const long first_seed = strtol(argv[2], NULL, 10);
    const long seeds = strtol(argv[3], NULL, 10);
    const long steps = strtol(argv[4], NULL, 10);
    make_elements();
    reset_communicators();
    for (seed = first_seed; seed < first_seed + seeds; ++seed) {
        for (step = 0; step < steps; ++step) {
            shared = mix(mix((uint64_t)seed) + (uint64_t)step);
            own = mix(shared + 1 + (uint64_t)rank);
            take_any_step();
        }
        reset_communicators();
    }
    free_elements();
    MPI_Finalize();
    note("finalized");
    return fclose(log_file) != 0;
}
