/* Built as libcuda.so.1. Its one allocation stands for a GPU's memory: to touch it while it is closed is a crash. */
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

static void* memory;
static size_t length;
static int openings;

void* mock_gpu_allocate(size_t bytes) {
    length = bytes;
    memory = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) abort();
    return memory;
}

void mock_gpu_set_access(bool is_open) {
    openings += is_open ? 1 : -1;
    if (memory && mprotect(memory, length, openings > 0 ? PROT_READ | PROT_WRITE : PROT_NONE) != 0) abort();
}
