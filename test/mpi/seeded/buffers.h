/* The buffer arguments of one call. Each rank picks its own type and placement for the data that all ranks agree on. */
#ifndef TENON_TEST_MPI_SEEDED_BUFFERS_H
#define TENON_TEST_MPI_SEEDED_BUFFERS_H

#include "elements.h"

#include <stdint.h>

/* What all ranks agree on. */
struct data {
    const struct element* element;
    const struct operation* operation; /* NULL unless it is reduced */
    int unit;                          /* divides the length of every block */
};

enum placement {
    in_order,     /* equal blocks, one after the other */
    by_element,   /* for a v form: in any order, with gaps */
    by_byte,      /* for MPI_Alltoallw: the same, with a type for each block */
    for_reduction /* one after the other, with the same type on all ranks */
};

struct buffer {
    void* start;
    int count;         /* of the first block */
    MPI_Datatype type; /* the same */
    int *counts, *displacements;
    MPI_Count* wide_counts;
    MPI_Aint* wide_displacements;
    MPI_Datatype* types;

    /* The memory is an array of elements, with guards at both ends. It is NULL if the arguments are insignificant. */
    char* memory;
    size_t length;
    const struct element* element;
    MPI_Datatype made[most_ranks];
    int made_count;
};

/* Draws from the shared stream. */
struct data any_moved_data(void);
struct data any_reduced_data(void);

/* A block's length in elements: often near a size at which algorithms change, and never much above `most_bytes`. */
int any_length(uint64_t* stream, const struct data* data, int most_bytes);

/* `lengths` has the number of elements of each block. */
struct buffer make_buffer(const struct data* data, enum placement placement, int blocks, const int* lengths);

/* Arguments that this rank must ignore: null ones or garbage. */
struct buffer make_insignificant_buffer(void);
struct buffer make_in_place_buffer(void);

/* Frees the buffer, and returns a hash of all its memory. */
uint64_t finish_buffer(struct buffer* buffer);

#endif
