#include "bindings/mpi/handshake/handshake.h"

#include "bindings/mpi/preload/report.h"

#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum { default_timeout = 60 };

static tenon_mpi_world world(void) {
    tenon_mpi_world self = {0};
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_Comm_rank(MPI_COMM_WORLD, &self.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &self.size);
    PMPI_Comm_get_parent(&parent);
    self.is_spawned = parent != MPI_COMM_NULL;
    return self;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Returns false after an error or `seconds`. The MPI may then still use the buffers. */
static bool find_minima(const int64_t* own, int64_t* minima, int count, double seconds) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (PMPI_Iallreduce(own, minima, count, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD, &request) != MPI_SUCCESS)
        return false;
    for (const double start = now(); now() - start < seconds;) {
        int is_done = 0;
        if (PMPI_Test(&request, &is_done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return false;
        if (is_done) return true;
        if (now() - start < 0.1) {
            sched_yield();
        } else {
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        }
    }
    return false;
}

static double read_timeout(int rank) {
    const char* text = getenv("TENON_MPI_TIMEOUT");
    if (text == NULL) return default_timeout;
    char* end = NULL;
    const double seconds = strtod(text, &end);
    if (*end == '\0' && seconds > 0) return seconds;
    if (rank == 0)
        REPORT("TENON_MPI_TIMEOUT is '%s', which is not a number of seconds above 0. Using %d", text, default_timeout);
    return default_timeout;
}

static _Noreturn void abort_job(void) {
    await_delivery_of_reports();
    PMPI_Abort(MPI_COMM_WORLD, 1);
    _exit(1);
}

static bool greet(void) {
    /* A number is the same on all ranks if its minimum and its negative's minimum match. The layout of this message
     * must be the same in all versions of Tenon. */
    const int64_t magic = 0x54656e6f6e4d5049; /* "TenonMPI" */
    const int64_t own[] = {magic, -magic, TENON_MPI_BUILD, -(int64_t)TENON_MPI_BUILD};
    int64_t minima[4] = {0};

    /* Higher ranks wait a little longer, so that few report before the job has ended. */
    const int rank = world().rank;
    const double timeout = read_timeout(rank);
    double delay = 0;
    for (int rest = rank; rest > 0; rest /= 2) delay += 0.5;

    if (!find_minima(own, minima, 4, timeout + delay)) {
        REPORT(
            "not all ranks were started with `tenon mpi`: some have not answered within %g s of MPI_Init. Start all "
            "with it or none, or raise TENON_MPI_TIMEOUT if they are only slow",
            timeout);
        abort_job();
    }
    if (minima[0] != magic || minima[1] != -magic) {
        REPORT("%s",
               "not all ranks were started with `tenon mpi`: some gave a wrong answer. Start all with it or none");
        abort_job();
    }
    return minima[2] == own[2] && minima[3] == own[3];
}

static int lowest_failed_rank(bool has_failed) {
    const tenon_mpi_world self = world();
    const int64_t own = has_failed ? self.rank : self.size;
    int64_t lowest = 0;
    if (!find_minima(&own, &lowest, 1, INFINITY)) {
        REPORT("the MPI has failed in a collective call of rank %d, while Tenon was starting", self.rank);
        abort_job();
    }
    return lowest == self.size ? -1 : (int)lowest;
}

__attribute__((visibility("default"))) const tenon_mpi_handshake_functions tenon_mpi_handshake = {
    .world = world, .greet = greet, .lowest_failed_rank = lowest_failed_rank};
