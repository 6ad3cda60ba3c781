/* Messages to the user. Each is one write, so that the lines of several ranks do not mix. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_REPORT_H
#define TENON_BINDINGS_MPI_PRELOAD_REPORT_H

#include <stdio.h>
#include <unistd.h>

/* Both take printf's arguments, with at least one after the format. */
#define REPORT(format, ...) ((void)dprintf(STDERR_FILENO, "tenon: " format ".\n", __VA_ARGS__))
#define REPORT_MPI_ALONE(format, ...) REPORT(format ", so the job runs on the MPI alone", __VA_ARGS__)

#endif
