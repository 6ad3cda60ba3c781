/* Rank 1 loads mocks/gpu_runtime.c, and passes its memory. */
#include "scenario.h"

#include <dlfcn.h>

enum { most = 4096 };

static void* runtime;

static void load_runtime(void) {
    runtime = dlopen("./libcuda.so.1", RTLD_NOW);
    EXPECT(runtime != NULL);
}

static void set_access(bool is_open) {
    if (!runtime) return;
    void (*function)(bool) = NULL;
    *(void**)&function = dlsym(runtime, "mock_gpu_set_access");
    function(is_open);
}

/* Four calls. The memory has room for four times `most` numbers. */
static void call_collectives(int* memory, int round) {
    int* in = memory;
    int* out = memory + 2 * most;
    const int count = round % 8 == 0 ? most : 1 + round % 20;
    const int root = round % 2;
    for (int kind = 0; kind < 4; ++kind) {
        set_access(true);
        for (int i = 0; i < 2 * count; ++i) out[i] = in[i] = round + 2 * i + rank;
        set_access(false);
        if (kind == 0) MPI_Bcast(out, count, MPI_INT, root, MPI_COMM_WORLD);
        if (kind == 1) MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (kind == 2) MPI_Allgather(in, count, MPI_INT, out, count, MPI_INT, MPI_COMM_WORLD);
        if (kind == 3) MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, MPI_COMM_WORLD);
        set_access(true);
        for (int i = 0; i < (kind < 2 ? count : 2 * count); ++i) {
            const int gathered = round + 2 * (i % count) + i / count;
            const int expected[] = {round + 2 * i + root, 2 * (round + 2 * i) + 1, gathered,
                                    gathered + 2 * rank * count};
            EXPECT(out[i] == expected[kind]);
        }
        set_access(false);
    }
}

/* 40 calls on ordinary memory, and then 2,000. With `early`, both ranks have the runtime before MPI_Init. */
void gpu_buffers(void) {
    static int ordinary[4 * most];
    if (argument_is("early")) load_runtime();
    start();
    for (int round = 0; round < 10; ++round) call_collectives(ordinary, round);
    int* memory = ordinary;
    if (rank == 1) {
        load_runtime();
        void* (*allocate)(size_t) = NULL;
        *(void**)&allocate = dlsym(runtime, "mock_gpu_allocate");
        memory = allocate(sizeof ordinary);
    }
    for (int round = 0; round < 500; ++round) call_collectives(memory, round);
}
