/* A few communicators, which are replaced at random. One place may hold different ones on different ranks. */
#include "random.h"
#include "steps.h"

enum { world, self, first_made, places = 7, leaders_tag = 1 };

static MPI_Comm communicators[places];
static bool are_set;

static void free_communicator(int place) {
    if (communicators[place] == MPI_COMM_NULL) return;
    int has_message = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, communicators[place], &has_message, MPI_STATUS_IGNORE);
    note("freeing communicator %d, with %d stray messages", place, has_message);
    MPI_Comm_free(&communicators[place]);
}

void reset_communicators(void) {
    finish_requests();
    communicators[world] = MPI_COMM_WORLD;
    communicators[self] = MPI_COMM_SELF;
    for (int place = first_made; place < places; ++place) {
        if (are_set) free_communicator(place);
        communicators[place] = MPI_COMM_NULL;
    }
    are_set = true;
}

static int any_place(void) { return one_in(&shared, 3) ? world : below(&shared, places); }

MPI_Comm any_communicator(void) { return communicators[any_place()]; }

/* All ranks but one, in reverse order. */
static MPI_Comm create_from_group(MPI_Comm parent) {
    const int left_out = below(&shared, size_of(parent));
    if (rank_in(parent) == left_out) return MPI_COMM_NULL;
    int ranks[most_ranks];
    int count = 0;
    for (int rank = size_of(parent); rank-- > 0;) {
        if (rank != left_out) ranks[count++] = rank;
    }
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group some = MPI_GROUP_NULL;
    MPI_Comm child = MPI_COMM_NULL;
    MPI_Comm_group(parent, &all);
    MPI_Group_incl(all, count, ranks, &some);
    MPI_Comm_create_group(parent, some, leaders_tag, &child);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return child;
}

/* An intercommunicator between the lower and the upper ranks, or its merger with the upper ones first. */
static MPI_Comm join_two_groups(MPI_Comm parent, bool is_merged) {
    if (size_of(parent) == 1) return MPI_COMM_NULL;
    const int first_upper = 1 + below(&shared, size_of(parent) - 1);
    const bool is_lower = rank_in(parent) < first_upper;
    MPI_Comm group = MPI_COMM_NULL;
    MPI_Comm between = MPI_COMM_NULL;
    MPI_Comm_split(parent, is_lower, 0, &group);
    MPI_Intercomm_create(group, 0, parent, is_lower ? first_upper : 0, leaders_tag, &between);
    MPI_Comm_free(&group);
    int word = rank_in(parent);
    const int root_here = rank_in(parent) == 0 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(&word, 1, MPI_INT, is_lower ? root_here : 0, between);
    note("a broadcast between groups left %d", word);
    if (!is_merged) return between;
    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Intercomm_merge(between, is_lower, &merged);
    MPI_Comm_free(&between);
    return merged;
}

static MPI_Comm any_child_of(MPI_Comm parent) {
    const int rank = rank_in(parent);
    const int size = size_of(parent);
    const int kind = is_intercommunicator(parent) ? 0 : below(&shared, 9);
    note("making a communicator of kind %d", kind);
    MPI_Comm child = MPI_COMM_NULL;
    switch (kind) {
        case 0: MPI_Comm_dup(parent, &child); break;
        case 1: MPI_Comm_split(parent, 0, -rank, &child); break;
        case 2: MPI_Comm_split(parent, rank % 2, -rank, &child); break;
        case 3: MPI_Comm_split(parent, rank == below(&shared, size) ? MPI_UNDEFINED : 0, below(&own, 9), &child); break;
        case 4: MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &child); break;
        case 5: MPI_Cart_create(parent, 1, &size, (const int[]){1}, 0, &child); break;
        case 6: return create_from_group(parent);
        default: return join_two_groups(parent, kind == 7);
    }
    return child;
}

void replace_any_communicator(void) {
    finish_requests();
    const int place = first_made + below(&shared, places - first_made);
    MPI_Comm parent = communicators[any_place()];
    const bool starts_with_a_barrier = !one_in(&shared, 4);
    MPI_Comm child = parent == MPI_COMM_NULL ? MPI_COMM_NULL : any_child_of(parent);
    free_communicator(place); /* which may be the parent */
    communicators[place] = child;
    if (child != MPI_COMM_NULL && starts_with_a_barrier) MPI_Barrier(child);
}
