/* The state of a rank's process: what it has set, what it has loaded, its children and its memory. */
#include "scenario.h"

#include "../mocks/address_space.h"

#include <dirent.h>
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void say_variables_missing_from(char* const* others, char* const* variables, const char* verb) {
    for (; *variables; ++variables) {
        char* const* other = others;
        while (*other && strcmp(*other, *variables) != 0) ++other;
        if (!*other) say("MPI_Init %s %.*s", verb, (int)strcspn(*variables, "="), *variables);
    }
}

static void say_signals(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0) continue;
        Dl_info owner = {.dli_fname = action.sa_handler == SIG_IGN ? "ignored" : "default"};
        void* handler = NULL;
        memcpy((void*)&handler, (const void*)&action.sa_handler, sizeof handler);
        if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) dladdr(handler, &owner);
        say("signal %d: %s%s", number, owner.dli_fname, sigismember(&blocked, number) ? ", blocked" : "");
    }
}

static void say_network_libraries(void) {
    char line[4096];
    FILE* maps = fopen("/proc/self/maps", "r");
    EXPECT(maps != NULL);
    while (fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = 0;
        if (strstr(line, "/libfabric") || strstr(line, "/libuc")) say("maps %s", strchr(line, '/'));
    }
    fclose(maps);
    DIR* folder = opendir("/proc/self/fd");
    EXPECT(folder != NULL);
    for (const struct dirent* entry = readdir(folder); entry; entry = readdir(folder)) {
        char target[256] = {0};
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 && strstr(target, "userfaultfd"))
            say("has a userfaultfd");
    }
    closedir(folder);
}

/* Says what a guest must leave as the MPI has it. */
void describe_process(void) {
    static char* before[4096];
    for (int i = 0; environ[i] && i < LENGTH(before) - 1; ++i) before[i] = strdup(environ[i]);
    start();
    check_sums(MPI_COMM_WORLD, 10);
    say_variables_missing_from(before, environ, "set");
    say_variables_missing_from(environ, before, "removed or changed");
    cpu_set_t cpus;
    EXPECT(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &cpus)) say("may run on CPU %d", cpu);
    }
    say_signals();
    say_network_libraries();
}

/* A child that calls `exit` runs the libraries' exit handlers, which must leave the parent's job alone. */
void fork_children(void) {
    start();
    for (int round = 0; round < 4; ++round) {
        check_sums(MPI_COMM_WORLD, 10);
        const pid_t child = fork();
        EXPECT(child >= 0);
        if (child == 0 && round % 2) execlp("sh", "sh", "-c", "exit 5", (char*)NULL);
        if (child == 0) exit(5);
        check_sums(MPI_COMM_WORLD, 10);
        int status = 0;
        EXPECT(waitpid(child, &status, 0) == child);
        EXPECT(WIFEXITED(status) && WEXITSTATUS(status) == 5);
    }
    check_sums(MPI_COMM_WORLD, 10);
}

/* For a rank beneath which mocks/little_memory.c has set a limit. */
void start_with_little_memory(void) {
    start();
    lift_address_space_limit();
    check_sums(MPI_COMM_WORLD, 10);
}

/* Rank 1 has no room for a packed copy of its data, which the MPIs send in fragments. */
void large_type_with_little_memory(void) {
    enum { row = 1024, rows = 2048, block = (row + 1) * rows };
    start();
    check_sums(MPI_COMM_WORLD, 10);
    MPI_Datatype vector = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(rows, row, row + 1, MPI_DOUBLE, &vector);
    MPI_Type_create_resized(vector, 0, block * sizeof(double), &type);
    MPI_Type_commit(&type);
    double* in = zeroed(2 * sizeof(double) * block);
    double* out = zeroed(2 * sizeof(double) * block);
    for (int i = 0; i < 2 * block; ++i) in[i] = 2 * i + rank + 1;
    if (rank == 1) limit_address_space(12 << 20);
    const int counts[] = {1, 1};
    const int places[] = {0, 1};
    MPI_Alltoallv(in, counts, places, type, out, counts, places, type, MPI_COMM_WORLD);
    lift_address_space_limit();
    for (int i = 0; i < 2 * block; ++i) {
        const int sender = i / block;
        EXPECT(out[i] == (i % (row + 1) == row ? 0 : 2 * (rank * block + i % block) + sender + 1));
    }
    check_sums(MPI_COMM_WORLD, 10);
    MPI_Type_free(&type);
    MPI_Type_free(&vector);
    free(out);
    free(in);
}

static struct rusage own_usage(void) {
    struct rusage usage;
    EXPECT(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage;
}

/* Calls on 64 MiB: one with gaps on rank 1 alone, and one in place. Neither makes a rank copy all its data. */
void large_calls(void) {
    enum { row = 1023, rows = 8192, count = (row + 1) * rows, kib = count * sizeof(double) / 1024 };
    start();
    double* values = zeroed(count * sizeof(double));
    for (int i = 0; i < count; ++i) values[i] = rank == 0 ? i : -1;
    MPI_Datatype vector = MPI_DATATYPE_NULL;
    MPI_Type_vector(rows, row, row + 1, MPI_DOUBLE, &vector);
    MPI_Type_commit(&vector);
    const long before = own_usage().ru_maxrss;
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); /* NOLINT(*-int-to-ptr) */
    EXPECT(own_usage().ru_maxrss - before < kib / 4);
    MPI_Bcast(values, rank == 0 ? row * rows : 1, rank == 0 ? MPI_DOUBLE : vector, 0, MPI_COMM_WORLD);
    for (int i = 0; i < count; ++i) EXPECT(values[i] == (rank == 0 || i % (row + 1) == row ? i : i - i / (row + 1)));
    MPI_Type_free(&vector);
    free(values);
}

/* Rank 0 ends only once it has seen rank 1 asleep in MPI_Finalize many times in a row. */
void finalize_early(void) {
    start();
    int other = getpid();
    MPI_Bcast(&other, 1, MPI_INT, 1, MPI_COMM_WORLD);
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", other);
    for (int times = 0; rank == 0 && times < 5; usleep(3000)) {
        FILE* file = fopen(path, "r");
        char state = 0;
        EXPECT(file != NULL && fscanf(file, "%*s %*s %c", &state) == 1);
        fclose(file);
        times = state == 'S' ? times + 1 : 0;
    }
}
