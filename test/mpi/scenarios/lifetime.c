/* The beginnings and ends of communicators, and the end of the job. */
#include "scenario.h"

#include <unistd.h>

static void use_briefly(int communicators) {
    for (int i = 0; i < communicators; ++i) {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Comm_split(MPI_COMM_WORLD, 0, i % 2 ? -rank : rank, &comm);
        check_sums(comm, 2);
        MPI_Comm_free(&comm);
    }
}

/* Each limit is less than the smallest loss on each of 2,000 communicators would add. */
void brief_communicators(void) {
    start();
    use_briefly(500);
    const struct resources before = resources_in_use();
    use_briefly(2000);
    const struct resources after = resources_in_use();
    printf("rank %d grew by %ld bytes of heap, %ld resident bytes, %ld mappings and %ld descriptors\n", rank,
           after.heap_bytes - before.heap_bytes, after.resident_bytes - before.resident_bytes,
           after.mappings - before.mappings, after.descriptors - before.descriptors);
    fflush(stdout);
    EXPECT(after.heap_bytes - before.heap_bytes < 60000);
    EXPECT(after.resident_bytes - before.resident_bytes < 4 << 20);
    EXPECT(after.mappings - before.mappings < 20);
    EXPECT(after.descriptors <= before.descriptors);
}

/* All of them exist at once. */
void many_communicators(void) {
    start();
    enum { count = 50000 };
    int* values = zeroed(count * sizeof(int));
    MPI_Bcast(values, count, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Comm comms[300];
    for (int i = 0; i < LENGTH(comms); ++i) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        check_sums(comms[i], 2);
    }
    /* Another root needs other buffers, and the memory is used up by now. */
    values[count - 1] = rank;
    MPI_Bcast(values, count, MPI_INT, 1, MPI_COMM_WORLD);
    EXPECT(values[count - 1] == 1);
    free(values);
    for (int i = 0; i < LENGTH(comms); ++i) {
        check_sums(comms[i], 1);
        MPI_Comm_free(&comms[i]);
    }
}

static int call_collectives(MPI_Comm comm, int key, void* name, void* state) {
    (void)key;
    (void)state;
    check_sums(comm, 3);
    MPI_Barrier(comm);
    if (comm == MPI_COMM_SELF) check_sums(MPI_COMM_WORLD, 3);
    say("%s", (const char*)name);
    return MPI_SUCCESS;
}

static void attach(MPI_Comm comm, char* name) {
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call_collectives, &key, NULL);
    MPI_Comm_set_attr(comm, key, name);
    MPI_Comm_free_keyval(&key);
}

/* Libraries clean up like this. Says the name of each callback that has run. */
void delete_callbacks(void) {
    start();
    attach(MPI_COMM_SELF, "self");
    for (int calls = 10; calls >= 0; calls -= 10) { /* the second one has its first calls in the callbacks */
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        attach(comm, "early");
        check_sums(comm, calls);
        attach(comm, "late");
        MPI_Comm_free(&comm);
    }
}

static void finalize(void) {
    check_sums(MPI_COMM_WORLD, 10);
    MPI_Finalize();
    say("finalized");
}

void finalize_at_exit(void) {
#if defined(MPICH) && MPICH_NUMVERSION >= 50000000 /* its launcher kills a job whose handler is older than MPI_Init */
    start();
    EXPECT(atexit(finalize) == 0);
#else
    EXPECT(atexit(finalize) == 0);
    start();
#endif
    check_sums(MPI_COMM_WORLD, 10);
    exit(rank == 0 ? 3 : 0);
}

/* The job spawns two more ranks of this scenario. Says so if the MPI cannot spawn. */
void spawn(void) {
    start();
    check_sums(MPI_COMM_WORLD, 10);
    MPI_Comm between = MPI_COMM_NULL;
    MPI_Comm_get_parent(&between);
    const bool is_child = between != MPI_COMM_NULL;
    if (!is_child) {
        char program[4096] = {0};
        EXPECT(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        if (MPI_Comm_spawn(program, (char*[]){"spawn", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &between,
                           MPI_ERRCODES_IGNORE) != MPI_SUCCESS) {
            say("cannot spawn");
            return;
        }
    }
    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Intercomm_merge(between, is_child, &merged);
    check_sums(merged, 10);
    MPI_Comm_dup(merged, &copy);
    check_sums(copy, 10);
    check_sums(MPI_COMM_WORLD, 10);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&between);
}
