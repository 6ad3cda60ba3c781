/* A profiling tool that counts one routine, which the header would otherwise inline. */
#include <pshmem.h>

#include <stdio.h>

static int calls;

void shmem_long_p(long* dest, long value, int pe) {
    ++calls;
    pshmem_long_p(dest, value, pe);
}

void shmem_finalize(void) {
    printf("%d calls\n", calls);
    pshmem_finalize();
}
