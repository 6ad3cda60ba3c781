#include <shmem.h>

#include <stdio.h>

static int from;

int main(void) {
    shmem_init();
    shmem_int_p(&from, shmem_my_pe() + 1, (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_barrier_all();
    if (shmem_my_pe() == 0) printf("%d\n", from);
    shmem_finalize();
}
