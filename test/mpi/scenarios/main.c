#include "scenario.h"

#include <dirent.h>
#include <malloc.h>
#include <stdarg.h>

int rank, size;
const char* argument = "";

void fail(const char* file, int line, const char* condition) {
    fprintf(stderr, "rank %d: %s:%d: expected %s\n", rank, file, line, condition);
    abort();
}

static void find_place(void) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

void start(void) {
    MPI_Init(NULL, NULL);
    find_place();
}

void start_with_threads(int level) {
    int provided = -1;
    MPI_Init_thread(NULL, NULL, level, &provided);
    find_place();
    EXPECT(provided == level);
}

bool argument_is(const char* word) { return strcmp(argument, word) == 0; }

void* zeroed(size_t bytes) {
    void* memory = calloc(bytes, 1);
    EXPECT(memory != NULL);
    return memory;
}

void check_sums(MPI_Comm comm, int calls) {
    int member = 0;
    int members = 0;
    MPI_Comm_rank(comm, &member);
    MPI_Comm_size(comm, &members);
    for (int call = 0; call < calls; ++call) {
        const int mine = call + member;
        int sum = -1;
        EXPECT(MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
        EXPECT(sum == members * call + members * (members - 1) / 2);
    }
}

struct resources resources_in_use(void) {
    const struct mallinfo2 heap = mallinfo2();
    struct resources used = {.heap_bytes = (long)(heap.uordblks + heap.hblkhd)};
    char line[4096];
    FILE* file = fopen("/proc/self/smaps", "r");
    EXPECT(file != NULL);
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "Rss:", 4) != 0) continue;
        used.resident_bytes += 1024 * strtol(line + 4, NULL, 10);
        ++used.mappings;
    }
    fclose(file);
    DIR* folder = opendir("/proc/self/fd");
    EXPECT(folder != NULL);
    while (readdir(folder)) ++used.descriptors;
    closedir(folder);
    return used;
}

void say(const char* format, ...) {
    char path[32];
    snprintf(path, sizeof path, "said.%d", rank);
    FILE* file = fopen(path, "a");
    EXPECT(file != NULL);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}

#define SCENARIO(function) {#function, (function)}

int main(int argc, char** argv) {
    static const struct {
        const char* name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(die_at_work),
        SCENARIO(soak),
        SCENARIO(wrong_arguments),
        SCENARIO(disagree),
        SCENARIO(gpu_buffers),
        SCENARIO(brief_communicators),
        SCENARIO(many_communicators),
        SCENARIO(delete_callbacks),
        SCENARIO(finalize_at_exit),
        SCENARIO(spawn),
        SCENARIO(describe_process),
        SCENARIO(fork_children),
        SCENARIO(start_with_little_memory),
        SCENARIO(large_type_with_little_memory),
        SCENARIO(large_calls),
        SCENARIO(finalize_early),
        SCENARIO(run_ahead),
        SCENARIO(run_far_ahead),
        SCENARIO(sparse_alltoallv),
        SCENARIO(progress_in_barrier),
        SCENARIO(threads),
        SCENARIO(straggle),
        SCENARIO(sums),
        SCENARIO(inexact_sums),
        SCENARIO(extremes),
        SCENARIO(repeated_calls),
        SCENARIO(unused_types),
        SCENARIO(beside_fortran),
    };
    if (argc > 2) argument = argv[2];
    for (int i = 0; argc > 1 && i < LENGTH(scenarios); ++i) {
        if (strcmp(argv[1], scenarios[i].name) != 0) continue;
        scenarios[i].run();
        return MPI_Finalize();
    }
    fprintf(stderr, "usage: scenario NAME [ARGUMENT]\n");
    return 2;
}
