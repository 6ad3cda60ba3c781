/* The program `bin/tenon`, which only execs the real command. It needs no library but libc.
 *
 * A subcommand that runs an MPI program gets the LD_PRELOAD that is meant for that program. It may have a tool that is
 * linked to the MPI. In the real command, that MPI would get Tenon's versions of libraries such as PMIx, and might not
 * even load. So the value travels under another name, until main.cpp restores it. */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(const char* action, const char* object) {
    (void)fprintf(stderr, "tenon: cannot %s %s: %s\n", action, object, strerror(errno));
    return 1;
}

static bool may_run_mpi_program(const char* subcommand) {
    return strcmp(subcommand, "mpi") == 0 || strcmp(subcommand, "ab") == 0 || strcmp(subcommand, "tune") == 0;
}

int main(int argc, char** argv) {
    const char* preload = getenv("LD_PRELOAD");
    if (argc > 1 && may_run_mpi_program(argv[1]) && preload != NULL) {
        if (setenv("TENON_HIDDEN_PRELOAD", preload, 1) != 0) return fail("keep", "LD_PRELOAD");
        unsetenv("LD_PRELOAD");
    }

    /* The path is relative, so that an installation can be moved. */
    char folder[PATH_MAX];
    if (realpath("/proc/self/exe", folder) == NULL) return fail("resolve", "/proc/self/exe");
    *strrchr(folder, '/') = '\0';
    char command[sizeof folder + sizeof "/" TENON_COMMAND];
    (void)snprintf(command, sizeof command, "%s/" TENON_COMMAND, folder);
    execv(command, argv);
    return fail("run", command);
}
