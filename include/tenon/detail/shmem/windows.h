/* How a symmetric address becomes one in a peer's memory, where that is mapped here. */
#pragma once

/* NOLINTBEGIN(modernize-use-nullptr): it is C too */
#include <stddef.h>
#include <stdint.h>

/* With GCC's old meaning: the definition serves only for inlining, and a program may give another. */
#define TENON_SHMEM_INLINE extern __inline__ __attribute__((__gnu_inline__))

/* Programs are compiled with this layout, so it never changes. The program's variables are also a part of the heap.
 * Both sizes are multiples of a cache line. */
struct tenon_shmem_windows {
    uintptr_t heap;
    size_t heap_size; /* it grows, while other threads read it */
    size_t pes;
    char* const* heaps; /* each PE's heap in this address space, or null */
    uintptr_t variables;
    size_t variables_size;
    size_t variables_offset;
} __attribute__((__aligned__(128)));

/* Null if the range is not symmetric, the PE does not exist, or its memory is not mapped. An element that is aligned
   needs no size. */
TENON_SHMEM_INLINE __attribute__((__always_inline__)) void* tenon_shmem_map(const struct tenon_shmem_windows* windows,
                                                                            const void* address, size_t size, int pe) {
    size_t offset = (uintptr_t)address - windows->heap;
    size_t limit = __atomic_load_n(&windows->heap_size, __ATOMIC_RELAXED);
    char* heap;
    if (offset >= limit) {
        offset = (uintptr_t)address - windows->variables;
        if (__builtin_expect(offset >= windows->variables_size, 0)) return NULL;
        offset += windows->variables_offset;
        limit = windows->variables_offset + windows->variables_size;
    }
    if (__builtin_expect(size > limit - offset || (unsigned)pe >= windows->pes, 0)) return NULL;
    heap = __atomic_load_n(&windows->heaps[(unsigned)pe], __ATOMIC_ACQUIRE);
    return __builtin_expect(heap != NULL, 1) ? heap + offset : NULL;
}
/* NOLINTEND(modernize-use-nullptr) */
