/* The types that buffers are made of, the operations on them, and values whose results are exact in any order. */
#ifndef TENON_TEST_MPI_SEEDED_ELEMENTS_H
#define TENON_TEST_MPI_SEEDED_ELEMENTS_H

#include <mpi.h>

#include <stdbool.h>
#include <stddef.h>

/* With more ranks, a product would overflow. */
enum { most_ranks = 6 };

enum number { signed_number, unsigned_number, real_number, complex_number, truth_value, no_number };

/* The standard's groups of operations. */
enum family { extremes = 1, sums = 2, products = 4, logical = 8, bitwise = 16, locations = 32, users = 64 };

struct element {
    const char* name;
    MPI_Datatype type;
    enum number number;
    int families;            /* the operations that it allows */
    MPI_Datatype value_type; /* of a pair's first member, else unset */
    MPI_Datatype index_type; /* of its second */
    int extent, value_size, index_offset, index_size;
    MPI_Datatype twin; /* a derived type with the same members at the same places */
    bool has_padding;
    bool has_wrong_order, needs_short_messages; /* faults of this MPI */
};

struct operation {
    const char* name;
    MPI_Op op;
    enum family family;
};

void make_elements(void);
void free_elements(void);

/* These three draw from the shared stream. */
const struct element* any_element(void);
const struct element* any_reducible_element(void);
const struct operation* any_operation_on(const struct element* element);

const struct element* element_of(MPI_Datatype type);
const struct operation* any_users_operation(void);

/* Draws from the rank's own stream. `operation` is NULL for data that is only moved. */
void fill(char* memory, size_t count, const struct element* element, const struct operation* operation);

/* Zeroes the bytes that the standard leaves undefined: the padding of long double and of pairs. */
void clear_padding(char* memory, size_t count, const struct element* element);

#endif
