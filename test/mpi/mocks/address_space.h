/* Makes a process run out of memory. */
#ifndef TENON_TEST_MPI_MOCKS_ADDRESS_SPACE_H
#define TENON_TEST_MPI_MOCKS_ADDRESS_SPACE_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Lets the process map `spare_bytes` more than it has. */
static inline void limit_address_space(long spare_bytes) {
    char pages[64] = {0};
    struct rlimit limit;
    FILE* file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(pages, sizeof pages, file) || getrlimit(RLIMIT_AS, &limit) != 0) abort();
    fclose(file);
    limit.rlim_cur = (rlim_t)(strtol(pages, NULL, 10) * sysconf(_SC_PAGESIZE) + spare_bytes);
    if (setrlimit(RLIMIT_AS, &limit) != 0) abort();
}

static inline void lift_address_space_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0) abort();
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_AS, &limit) != 0) abort();
}

#endif
