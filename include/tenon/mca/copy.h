/* The copy that puts, gets and collectives use. It is no part of the ABI: it has no symbol. */
#ifndef TENON_MCA_COPY_H
#define TENON_MCA_COPY_H

#include <stddef.h>
#include <stdint.h>

/* From 2112 bytes glibc may use `rep movsb`, which crawls on AMD's Zen 3 and 4 if the target lies a few bytes further
 * into its page than the source does. A large block from malloc begins 16 bytes into one. From the size of the second
 * cache, at most 1 MiB, glibc does without it. There, and on other CPUs, the way around it only costs time. */
#ifndef TENON_COPY_MAY_CRAWL
#if defined(__x86_64__) && (__GNUC__ >= 11 || (defined(__clang__) && __clang_major__ >= 12))
#define TENON_COPY_MAY_CRAWL __builtin_cpu_is("amdfam19h")
#else
#define TENON_COPY_MAY_CRAWL 0
#endif
#endif

/* NOLINTBEGIN(modernize-avoid-c-style-cast): it is C too */
/* memmove, but the pointers of an empty range may be null, and a word takes one load and one store.
 * It is not static, so that other inline functions of C may call it. */
extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) void tenon_copy(void* target, const void* source,
                                                                                     size_t size) {
    const size_t piece = 2048;
    char* to = (char*)target;
    const char* from = (const char*)source;
    /* A compiler that knew the objects would warn of the branches that are not meant for them. */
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
