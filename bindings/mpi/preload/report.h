/* Messages to the user. Each is one write, so that the lines of several ranks do not mix. */
#ifndef TENON_BINDINGS_MPI_PRELOAD_REPORT_H
#define TENON_BINDINGS_MPI_PRELOAD_REPORT_H

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Both take printf's arguments, with at least one after the format. */
#define REPORT(format, ...) ((void)dprintf(STDERR_FILENO, "tenon: " format ".\n", __VA_ARGS__))
#define REPORT_MPI_ALONE(format, ...) REPORT(format ", so the job runs on the MPI alone", __VA_ARGS__)

/* Call it between a message and anything that may abort the job. It waits, for about three seconds at most, until the
 * launcher has read standard error. On MPI_Abort, Hydra drops whatever is still in that pipe. */
static inline void await_delivery_of_reports(void) {
    struct stat file;
    if (fstat(STDERR_FILENO, &file) != 0 || !S_ISFIFO(file.st_mode)) return;
    int unread = 0;
    for (int ms = 0; ms < 3000 && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; ++ms) usleep(1000);
}

#endif
