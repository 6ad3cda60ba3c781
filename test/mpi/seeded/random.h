/* Random numbers that depend on the seed alone (Steele, Lea and Flood's SplitMix64). */
#ifndef TENON_TEST_MPI_SEEDED_RANDOM_H
#define TENON_TEST_MPI_SEEDED_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Two streams, which each step starts anew. The ranks of a communicator must draw from `shared` in the same order. */
extern uint64_t shared, own;

static inline uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static inline uint64_t draw(uint64_t* stream) { return mix(*stream += 0x9e3779b97f4a7c15U); }
static inline int below(uint64_t* stream, int limit) { return (int)(draw(stream) % (uint64_t)limit); }
static inline bool one_in(uint64_t* stream, int chances) { return below(stream, chances) == 0; }

#endif
