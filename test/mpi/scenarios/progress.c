/* Programs that end only if ranks do not wait, or keep the MPI's messages moving while they do. */
#include "scenario.h"

#include <pthread.h>
#include <unistd.h>

/* The root makes `calls` broadcasts and then sends. The others receive before their first. */
static void broadcast_ahead(MPI_Comm comm, int root, int calls) {
    if (rank != root) MPI_Recv(NULL, 0, MPI_INT, root, 0, comm, MPI_STATUS_IGNORE);
    for (int call = 0; call < calls; ++call) {
        int value = rank == root ? call : -1;
        MPI_Bcast(&value, 1, MPI_INT, root, comm);
        EXPECT(value == call);
    }
    for (int peer = 0; rank == root && peer < size; ++peer) {
        if (peer != root) MPI_Send(NULL, 0, MPI_INT, peer, 0, comm);
    }
}

/* The leaves make `calls` reductions and then send. The root receives before its first. */
static void reduce_ahead(MPI_Comm comm, int root, int calls) {
    for (int peer = 0; rank == root && peer < size; ++peer) {
        if (peer != root) MPI_Recv(NULL, 0, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE);
    }
    for (int call = 0; call < calls; ++call) {
        int sum = -1;
        MPI_Reduce(&call, &sum, 1, MPI_INT, MPI_SUM, root, comm);
        EXPECT(sum == (rank == root ? size * call : -1));
    }
    if (rank != root) MPI_Send(NULL, 0, MPI_INT, root, 0, comm);
}

/* MPICH's own calls pass through the node's first rank, so only with that root can they run ahead. */
static int root_for(int round) {
#ifdef MPICH
    round = 0;
#endif
    return round % size;
}

/* The standard lets these calls synchronise, but the MPIs' own do not, and programs rely on it. */
void run_ahead(void) {
    start();
    for (int round = 0; round < 2000; ++round) {
        const int calls = round % 100 == 0 ? 32 : 1;
        broadcast_ahead(MPI_COMM_WORLD, root_for(round), calls);
        reduce_ahead(MPI_COMM_WORLD, root_for(round / 2), calls);
        if (round % 10 == 0) MPI_Barrier(MPI_COMM_WORLD); /* an experiment changes sides only at such a call */
    }
    for (int round = 0; round < 8; ++round) {
        MPI_Comm fresh = MPI_COMM_NULL;
        MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
        if (round % 2) MPI_Barrier(fresh);
        for (int call = 0; call < 200; ++call) { /* enough for a team */
            broadcast_ahead(fresh, root_for(round / 2), 1);
            reduce_ahead(fresh, root_for(round / 4), 1);
        }
        MPI_Comm_free(&fresh);
    }
}

/* Further than Tenon's first ring holds, with small calls and with larger ones. */
void run_far_ahead(void) {
    start();
    broadcast_ahead(MPI_COMM_WORLD, 0, 700);
    reduce_ahead(MPI_COMM_WORLD, 0, 300);
    int values[1000] = {0};
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int call = 0; call < 400; ++call) {
        for (int i = 0; rank == 0 && i < LENGTH(values); ++i) values[i] = call + i;
        MPI_Bcast(values, LENGTH(values), MPI_INT, 0, MPI_COMM_WORLD);
        for (int i = 0; i < LENGTH(values); ++i) EXPECT(values[i] == call + i);
    }
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
}

/* Rank 2 has no part in the alltoallv, and comes only when rank 1 has left it. MPICH allows that. */
void sparse_alltoallv(void) {
    start();
    const int places[3] = {0};
    const int send_counts[3] = {0, rank == 0, 0};
    const int receive_counts[3] = {rank == 1, 0, 0};
    for (int call = 0; call < 600; ++call) { /* enough for a team */
        int received = -1;
        if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Alltoallv(&call, send_counts, places, MPI_INT, &received, receive_counts, places, MPI_INT, MPI_COMM_WORLD);
        if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
        EXPECT(received == (rank == 1 ? call : -1));
    }
}

static void reduce_across_a_barrier(int* values, int count) {
    for (int i = 0; i < count; ++i) values[i] = i;
    MPI_Request request = MPI_REQUEST_NULL;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; ++i) EXPECT(values[i] == size * i);
}

/* Rank 0 comes to each barrier only after a transfer that needs the help of rank 1, which is already there. */
void progress_in_barrier(void) {
    enum { count = 1 << 18 };
    start();
    int* exposed = zeroed(count * sizeof(int));
    int* values = zeroed(count * sizeof(int));
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(exposed, count * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int round = 1; round <= 5; ++round) {
        if (rank == 0) {
            for (int i = 0; i < count; ++i) values[i] = i;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
            MPI_Accumulate(values, count, MPI_INT, 1, 0, count, MPI_INT, MPI_SUM, window);
            MPI_Win_flush(1, window);
            MPI_Get(values, count, MPI_INT, 1, 0, count, MPI_INT, window);
            MPI_Win_unlock(1, window);
            for (int i = 0; i < count; ++i) EXPECT(values[i] == round * i);
        }
        MPI_Barrier(MPI_COMM_WORLD);

        for (int sender = 0; sender < 2; ++sender) {
            for (int i = 0; i < count; ++i) values[i] = rank == sender ? round + i : -1;
            MPI_Request request = MPI_REQUEST_NULL;
            if (rank == sender) MPI_Isend(values, count, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
            if (rank != sender) MPI_Irecv(values, count, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
            if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            for (int i = 0; i < count; ++i) EXPECT(values[i] == round + i);
        }
        reduce_across_a_barrier(values, count);
    }
    MPI_Win_free(&window);
    free(values);
    free(exposed);
}

static void* use_communicators(void* parent) {
    for (int round = 0; round < 8; ++round) {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Comm_dup(*(MPI_Comm*)parent, &comm);
        check_sums(comm, 10);
        check_sums(*(MPI_Comm*)parent, 1);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

/* The argument is the thread level. Three threads, or one three times, make and free communicators. */
void threads(void) {
    int level = argument_is("single") ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED;
    if (argument_is("serialized")) level = MPI_THREAD_SERIALIZED;
    if (argument_is("multiple")) level = MPI_THREAD_MULTIPLE;
    start_with_threads(level);
    MPI_Comm parents[3] = {MPI_COMM_WORLD};
    pthread_t workers[LENGTH(parents)];
    for (int i = 1; i < LENGTH(parents); ++i) MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
    for (int i = 0; i < LENGTH(parents); ++i) {
        if (level < MPI_THREAD_SERIALIZED) use_communicators(&parents[i]);
        if (level >= MPI_THREAD_SERIALIZED)
            EXPECT(pthread_create(&workers[i], NULL, use_communicators, &parents[i]) == 0);
        if (level == MPI_THREAD_SERIALIZED) pthread_join(workers[i], NULL);
    }
    for (int i = 0; level == MPI_THREAD_MULTIPLE && i < LENGTH(parents); ++i) pthread_join(workers[i], NULL);
    for (int i = 1; i < LENGTH(parents); ++i) MPI_Comm_free(&parents[i]);
}

/* Rank 1 comes to the barrier once the file `go` exists. */
void straggle(void) {
    start();
    while (rank == 1 && access("go", F_OK) != 0) usleep(10000);
    MPI_Barrier(MPI_COMM_WORLD);
    check_sums(MPI_COMM_WORLD, 1);
}
