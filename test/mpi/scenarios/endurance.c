/* Jobs that repeat a mix of calls, until a rank is killed or the time is over. */
#include "scenario.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { most_elements = 1 << 16 };

static void fill(long* values, int count, long value) {
    for (int i = 0; i < count; ++i) values[i] = value;
}

static bool are_all(const long* values, int count, long value) {
    for (int i = 0; i < count; ++i) {
        if (values[i] != value) return false;
    }
    return true;
}

/* The collectives run while one of the MPI's own transfers is under way. */
static void work(long round) {
    static long values[most_elements], sent[most_elements], received[most_elements];
    const int count = 1 << (round % 17);
    const int root = (int)(round % size);
    const int previous = (rank + size - 1) % size;
    MPI_Request transfers[2];
    fill(sent, count, round + rank);
    MPI_Irecv(received, count, MPI_LONG, previous, 0, MPI_COMM_WORLD, &transfers[0]);
    MPI_Isend(sent, count, MPI_LONG, (rank + 1) % size, 0, MPI_COMM_WORLD, &transfers[1]);

    MPI_Allreduce(sent, values, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(are_all(values, count, size * round + size * (size - 1L) / 2));
    fill(values, count, round + rank);
    MPI_Bcast(values, count, MPI_LONG, root, MPI_COMM_WORLD);
    EXPECT(are_all(values, count, round + root));
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Status statuses[2];
    MPI_Waitall(2, transfers, statuses);
    EXPECT(are_all(received, count, round + previous));
    if (round % 8 != 0) return;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, (int)((rank + round / 8) % size / 2), rank, &half);
    check_sums(half, 3);
    MPI_Comm_free(&half);
}

static void die_after(long microseconds) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const struct itimerspec time = {.it_value.tv_nsec = 1000 * microseconds + 1};
    timer_t timer = NULL;
    EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &time, NULL) == 0);
}

/* The argument is a seed. It chooses the rank that is killed, and the moment: at work, or in MPI_Finalize. */
void die_at_work(void) {
    start();
    say("%d", getpid());
    unsigned seed = (unsigned)strtoul(argument, NULL, 10);
    const bool is_at_end = seed % 4 == 0;
    const bool is_doomed = rand_r(&seed) % size == rank;
    work(0);
    if (is_doomed) die_after(rand_r(&seed) % (is_at_end ? 2000 : 50000));
    if (!is_at_end) {
        for (long round = 1;; ++round) work(round);
    }
    if (!is_doomed) return;
    MPI_Finalize();
    for (;;) pause();
}

static long work_for(double seconds, long round) {
    const double end = MPI_Wtime() + seconds;
    for (int is_time_left = 1; is_time_left;) {
        for (int step = 0; step < 17; ++step) work(round++);
        is_time_left = MPI_Wtime() < end;
        MPI_Bcast(&is_time_left, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return round;
}

/* The argument is the seconds for which it runs. In their second half, what a rank holds must not grow. */
void soak(void) {
    start();
    const double half = strtod(argument, NULL) / 2;
    long rounds = 0;
    while (rounds < 17L * size) work(rounds++); /* each size from each root */
    rounds = work_for(half, rounds);
    const struct resources before = resources_in_use();
    rounds = work_for(half, rounds);
    const struct resources after = resources_in_use();
    say("rank %d grew by %ld resident bytes and %ld mappings in the second half of %ld rounds", rank,
        after.resident_bytes - before.resident_bytes, after.mappings - before.mappings, rounds);
    EXPECT(after.resident_bytes - before.resident_bytes < 8 << 20);
    EXPECT(after.mappings - before.mappings < 20);
    EXPECT(after.descriptors <= before.descriptors);
}
