/* The memory copy that puts, gets and collectives use. It is always inlined, so it has no symbol and is not part of
 * the ABI. */
#ifndef TENON_MCA_COPY_H
#define TENON_MCA_COPY_H

#include <stddef.h>
#include <stdint.h>

/* From 2112 bytes up, glibc may copy with `rep movsb`. On AMD's Zen 3 and 4 that is very slow if the target's offset
 * in its page is a few bytes above the source's. This is common, since a large block from malloc begins 16 bytes
 * into a page. tenon_copy then copies in pieces of 2048 bytes. From the size of the L2 cache, at most 1 MiB, glibc
 * does not use the instruction. At those sizes, and on other CPUs, copying in pieces would only cost time. */
#ifndef TENON_COPY_MAY_CRAWL
#if defined(__x86_64__) && (__GNUC__ >= 11 || (defined(__clang__) && __clang_major__ >= 12))
#define TENON_COPY_MAY_CRAWL __builtin_cpu_is("amdfam19h")
#else
#define TENON_COPY_MAY_CRAWL 0
#endif
#endif

/* NOLINTBEGIN(modernize-avoid-c-style-cast): it is C too */
/* Like memmove, but the pointers of an empty range may be null, and a word takes one load and one store. It is not
 * static, so that other inline functions of C may call it. */
extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) void tenon_copy(void* target, const void* source,
                                                                                     size_t size) {
    const size_t piece = 2048;
    char* to = (char*)target;
    const char* from = (const char*)source;
    /* Hides the pointers' origin from the compiler, which would otherwise warn about branches that the objects'
     * sizes rule out. */
    if (!__builtin_constant_p(size)) __asm__("" : "+r"(to), "+r"(from));
    if (size == 8) {
        __builtin_memmove(to, from, 8);
    } else if (size == 4) {
        __builtin_memmove(to, from, 4);
    } else if (size != 0) {
        const uintptr_t ahead = (uintptr_t)to - (uintptr_t)from;
        if (size > piece && size < 1048576 && ahead >= size && ahead % 4096 - 1 < 63 && TENON_COPY_MAY_CRAWL)
            for (; size > piece; size -= piece, to += piece, from += piece) __builtin_memmove(to, from, piece);
        __builtin_memmove(to, from, size);
    }
}
/* NOLINTEND(modernize-avoid-c-style-cast) */

#endif
