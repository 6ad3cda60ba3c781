#include "bindings/mpi/preload/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

static const char* text_of(const char* variable) {
    const char* text = getenv(variable);
    return text == NULL ? "" : text;
}

/* Returns -1 if the variable holds no number. */
static int number_of(const char* variable) {
    const char* text = text_of(variable);
    char* end = NULL;
    const long number = strtol(text, &end, 10);
    return end == text || *end != '\0' || number < 0 || number > INT_MAX ? -1 : (int)number;
}

/* FNV-1a, of two texts with their terminators. */
static uint64_t key_of(const char* first, const char* second) {
    uint64_t hash = 0xcbf29ce484222325;
    const char* const texts[] = {first, second};
    for (int text = 0; text < 2; ++text) {
        for (size_t at = 0; at <= strlen(texts[text]); ++at)
            hash = (hash ^ (unsigned char)texts[text][at]) * 0x100000001b3;
    }
    return hash;
}

static struct launch under_open_mpi(void) {
    struct launch launch = {.rank = number_of("OMPI_COMM_WORLD_RANK"), .size = number_of("OMPI_COMM_WORLD_SIZE")};
    const char* job = text_of("PMIX_NAMESPACE");
    launch.is_one_node = *job != '\0' && number_of("OMPI_COMM_WORLD_LOCAL_SIZE") == launch.size;
    launch.key = key_of(job, text_of("PMIX_SERVER_URI2"));
    return launch;
}

/* Hydra does not name its jobs. The ranks of a node share a proxy process, which is at the other end of PMI_FD. */
static struct launch under_hydra(void) {
    struct launch launch = {.rank = number_of("PMI_RANK"), .size = number_of("PMI_SIZE")};
    struct ucred proxy = {0};
    socklen_t size = sizeof proxy;
    struct stat pid_namespace;
    if (getsockopt(number_of("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0 || proxy.pid <= 0 ||
        stat("/proc/self/ns/pid", &pid_namespace) != 0)
        return launch;
    char name[64];
    (void)snprintf(name, sizeof name, "%d %ju", proxy.pid, (uintmax_t)pid_namespace.st_ino);
    launch.is_one_node = number_of("MPI_LOCALNRANKS") == launch.size;
    launch.key = key_of("hydra", name);
    return launch;
}

static struct launch under_slurm(void) {
    return (struct launch){.rank = number_of("SLURM_PROCID"),
                           .size = number_of("SLURM_STEP_NUM_TASKS"),
                           .is_one_node = number_of("SLURM_STEP_NUM_NODES") == 1,
                           .key = key_of(text_of("SLURM_JOB_ID"), text_of("SLURM_STEP_ID"))};
}

/* Slurm comes late, because the other launchers start their daemons through it, and the ranks inherit its variables. */
static struct launch find_launcher(bool is_open_mpi) {
    if (!is_open_mpi && number_of("MPI_LOCALNRANKS") > 0) return under_hydra();
    if (number_of("OMPI_COMM_WORLD_RANK") >= 0) return under_open_mpi();
    int rank = number_of("PMIX_RANK");
    if (rank < 0) rank = number_of("PMI_RANK");
    const struct launch slurm = under_slurm();
    if (slurm.size > 0 && (rank < 0 || rank == slurm.rank)) return slurm;
    return (struct launch){.rank = rank, .size = -1};
}

struct launch read_launch(bool is_open_mpi) {
    struct launch launch = find_launcher(is_open_mpi);
    launch.is_one_node = launch.is_one_node && launch.rank >= 0 && launch.rank < launch.size;
    /* Open MPI's mpirun passes its own environment only to the ranks on its own host. There a value counts only if it
     * was set for this very rank. */
    const char* rank = getenv("OMPI_COMM_WORLD_RANK");
    launch.is_vouched = strcmp(text_of("TENON_MPI_ALL_RANKS"), rank != NULL ? rank : "yes") == 0;
    return launch;
}
