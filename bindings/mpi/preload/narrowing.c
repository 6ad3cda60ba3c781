#include "bindings/mpi/preload/narrowing.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The constants of mpi.h that are needed here. */
struct constants {
    argument in_place;
    int root;
    int other_error;
};
static const struct constants open_mpi_constants = {.in_place = 1, .root = -4, .other_error = 16};
static const struct constants mpich_constants = {.in_place = UINTPTR_MAX, .root = -3, .other_error = 15};

struct group {
    int is_inter;
    int rank;
    int size;
    int peers;
};

static bool fits(int64_t number) { return number >= INT_MIN && number <= INT_MAX; }
static int narrow(int64_t count) { return fits(count) ? (int)count : -1; }

static const int64_t* array_in(argument word) {
    return (const int64_t*)word; /* NOLINT(performance-no-int-to-ptr): the caller has passed a pointer */
}

static int describe(const struct mpi_library* mpi, argument communicator, struct group* group) {
    int error = mpi->comm_test_inter(communicator, &group->is_inter);
    if (error == 0) error = mpi->comm_rank(communicator, &group->rank);
    if (error == 0) error = mpi->comm_size(communicator, &group->size);
    group->peers = group->size;
    return error == 0 && group->is_inter ? mpi->comm_remote_size(communicator, &group->peers) : error;
}

/* Replaces the counts at `arrays[0]`, and the displacements at `arrays[1]` if it has any, by copies in `space`. */
static void narrow_arrays(argument* arrays, bool has_displacements, size_t length, int* space) {
    const int64_t* counts = array_in(arrays[0]);
    const int64_t* displacements = has_displacements ? array_in(arrays[1]) : NULL;
    if (counts == NULL) return;
    for (size_t peer = 0; peer < length; ++peer) {
        space[peer] = narrow(counts[peer]);
        if (displacements == NULL) continue;
        space[length + peer] = fits(displacements[peer]) ? (int)displacements[peer] : 0;
        if (counts[peer] != 0 && !fits(displacements[peer])) space[peer] = -1;
    }
    arrays[0] = (argument)space;
    if (displacements != NULL) arrays[1] = (argument)(space + length);
}

int call_narrowed(tenon_mpi_function plain, const char* layout, argument arguments[most_arguments]) {
    const struct mpi_library* mpi = find_mpi();
    const struct constants* constants = mpi->is_open_mpi ? &open_mpi_constants : &mpich_constants;
    const size_t last = strlen(layout) - 1;
    struct group group = {0};
    size_t length = 0;
    int* space = NULL;
    if (strpbrk(layout, "arsl") != NULL) {
        const int error = describe(mpi, arguments[last], &group);
        if (error != 0) return error;
        length = (size_t)(strchr(layout, 'l') != NULL ? group.size : group.peers);
        space = malloc(4 * length * sizeof *space);
        if (space == NULL) {
            mpi->comm_call_errhandler(arguments[last], constants->other_error);
            return constants->other_error;
        }
    }

    const bool is_root = (int)arguments[last - 1] == (group.is_inter ? constants->root : group.rank);
    for (size_t at = 0; at < last; ++at) {
        const char kind = layout[at];
        if (kind == 'c') arguments[at] = (argument)(intptr_t)narrow((int64_t)arguments[at]);
        if (kind == 'a' || kind == 'l' || (kind == 'r' && is_root))
            narrow_arrays(&arguments[at], kind != 'l', length, space);
        if (kind == 's' && arguments[0] != constants->in_place)
            narrow_arrays(&arguments[at], true, length, space + 2 * length);
    }

    /* A function ignores the arguments beyond its own. */
    typedef int longest(argument, argument, argument, argument, argument, argument, argument, argument, argument);
    const argument* a = arguments;
    const int result = ((longest*)plain)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
    free(space);
    return result;
}
