/* Translates a symmetric address to the local address of a peer's copy, if the peer's heap is mapped in this
 * process. Programs are compiled with these layouts, so they never change. */
#pragma once

/* NOLINTBEGIN(modernize-use-nullptr,modernize-avoid-c-arrays): it is C too */
#include <stddef.h>
#include <stdint.h>

/* GNU inline semantics: the definition serves only for inlining, and a program may give another. */
#define TENON_SHMEM_INLINE extern __inline__ __attribute__((__gnu_inline__))

/* The symmetric address ranges. The program's variables are also mapped in the heap, at `variables_offset`. Both
 * sizes are multiples of a cache line. */
struct tenon_shmem_ranges {
    uintptr_t heap;
    size_t heap_size; /* it grows, while other threads read it */
    uintptr_t variables;
    size_t variables_size;
    size_t variables_offset;
};

/* A window holds the local address of one PE's heap. The first thread to set `heap` owns the window, and then stores
 * `tag` with release ordering. */
struct tenon_shmem_window {
    char* heap;
    uint64_t tag; /* the PE plus 1, or 0 */
};

#define TENON_SHMEM_WINDOW_COUNT 1024U

/* A PE uses the window at its number modulo the count, or none if another PE has taken that. The array is not behind
 * a pointer, because a second dependent load makes a put take about 50% longer. */
struct tenon_shmem_windows {
    struct tenon_shmem_ranges ranges;
    struct tenon_shmem_window of[TENON_SHMEM_WINDOW_COUNT];
} __attribute__((__aligned__(128)));

/* Sets `*offset` to the range's offset in any PE's heap, or returns 0 if the range is not symmetric. For one aligned
 * element, `size` may be 0. */
TENON_SHMEM_INLINE __attribute__((__always_inline__)) int tenon_shmem_locate(const struct tenon_shmem_ranges* ranges,
                                                                             const void* address, size_t size,
                                                                             size_t* offset) {
    size_t limit = __atomic_load_n(&ranges->heap_size, __ATOMIC_RELAXED);
    *offset = (uintptr_t)address - ranges->heap;
    if (*offset >= limit) {
        *offset = (uintptr_t)address - ranges->variables;
        if (__builtin_expect(*offset >= ranges->variables_size, 0)) return 0;
        *offset += ranges->variables_offset;
        limit = ranges->variables_offset + ranges->variables_size;
    }
    return __builtin_expect(size <= limit - *offset, 1) != 0;
}

/* Null if the range is not symmetric, or the PE has no window. */
TENON_SHMEM_INLINE __attribute__((__always_inline__)) void* tenon_shmem_map(const struct tenon_shmem_windows* windows,
                                                                            const void* address, size_t size, int pe) {
    const struct tenon_shmem_window* const window = &windows->of[(unsigned)pe % TENON_SHMEM_WINDOW_COUNT];
    size_t offset;
    char* there;
    if (tenon_shmem_locate(&windows->ranges, address, size, &offset) == 0) return NULL;
    if (__builtin_expect(__atomic_load_n(&window->tag, __ATOMIC_ACQUIRE) != (uint64_t)(unsigned)pe + 1, 0)) return NULL;
    there = __atomic_load_n(&window->heap, __ATOMIC_RELAXED) + offset;
    if (there == NULL) __builtin_unreachable();
    return there;
}
/* NOLINTEND(modernize-use-nullptr,modernize-avoid-c-arrays) */
