/* What barrier and coll components share: how a component offers to serve a team, and the services that the team
 * then gives it. The services hide the transport, which may be a simulated one.
 *
 * A composite is a component, such as `hierarchical`, that runs other components, its children, on parts of the
 * team. */
#ifndef TENON_MCA_TEAM_H
#define TENON_MCA_TEAM_H

#include <tenon/mca/table.h>

#define TENON_TEAM_MAJOR 1
#define TENON_TEAM_MINOR 1

/* The properties of a team that the choice of a component may depend on. Every member is equal on all its ranks. */
typedef struct tenon_team_shape {
    uint32_t struct_size;
    int32_t ranks;
    int32_t nodes;
    int32_t ranks_per_node; /* the most ranks on any one node */
    int32_t crowded;        /* 1 if ranks outnumber CPUs on any node of the job */
    int32_t mapped;         /* 1 if every rank can load from every other's memory; see `memory_of` */

    /* Since 1.1, so check `struct_size`. It is 1 if the team stands for a communicator under `tenon mpi`. A rank should
     * then leave a small call as soon as its own part is done, as it would in the MPI. */
    int32_t guest TENON_ZERO_IF_OMITTED;
} tenon_team_shape;

/* How a composite component has its team divided into groups. The lowest rank of each leads it. */
enum {
    TENON_GROUPING_NONE = 0,   /* the component is not a composite */
    TENON_GROUPING_NODE = 1,   /* ranks that can share memory */
    TENON_GROUPING_PACKAGE = 2 /* ranks of one node that are bound inside one CPU package */
};

/* The children that a composite may have, by the ranks that each works on. */
enum {
    TENON_CHILD_GROUP = 0,   /* this rank's group */
    TENON_CHILD_LEADERS = 1, /* the leaders; the leader of group g has rank g there */
    TENON_CHILD_FLAT = 2,    /* the whole team */
    TENON_CHILD_COUNT = 3
};

/* The answer to `query`. The host zeroes it and sets `struct_size`; write nothing beyond that. */
typedef struct tenon_team_offer {
    uint32_t struct_size TENON_ZERO_IF_OMITTED;
    int32_t priority TENON_ZERO_IF_OMITTED;     /* the highest wins; not negative */
    uint32_t flag_count TENON_ZERO_IF_OMITTED;  /* how many tenon_flag each rank needs; at most 2^23 */
    uint32_t shared_size TENON_ZERO_IF_OMITTED; /* bytes of tenon_team.shared; at most 1 GiB */

    uint32_t grouping TENON_ZERO_IF_OMITTED;
    int32_t largest_group TENON_ZERO_IF_OMITTED; /* larger groups are split; 0 for no limit */
    /* For each child that is wanted, the name of the parameter that selects the child's component; NULL for the
     * others. It must be one of this component's own uniform list parameters. The candidates are the components of
     * the same framework that are not composites. Without a grouping there can only be a flat child, and the
     * component is a wrapper (see component.h), which need not name a parameter. */
    const char* children[TENON_CHILD_COUNT] TENON_ZERO_IF_OMITTED;

    /* Since 1.1, and only for a `guest` shape. With 1, the component stands for the MPI: wherever it is chosen, the
     * host makes the MPI's own call, and never calls `start`. It cannot be a composite's child. */
    int32_t delegates TENON_ZERO_IF_OMITTED;
} tenon_team_offer;

/* A word that one peer writes. It starts at 0 and only rises. The padding prevents false sharing, also on CPUs that
 * fetch cache lines in pairs. */
typedef struct tenon_flag {
    uint64_t value;
    uint64_t reserved[15];
} tenon_flag;

/* All that the signalling rank had written before its signal is visible after this read. */
static inline uint64_t tenon_flag_read(const tenon_flag* flag) {
    return __atomic_load_n(&flag->value, __ATOMIC_ACQUIRE);
}

struct tenon_coll_call;

/* A composite's handle on one child. `start` and `test` behave as the framework's entries do. For a barrier, pass
 * NULL as `call`: the host numbers the child's barriers. */
typedef struct tenon_child tenon_child;
struct tenon_child {
    void* context; /* the host's own */
    int32_t rank;  /* of this rank, among the child's */
    int32_t ranks;
    tenon_status (*start)(const tenon_child* child, const struct tenon_coll_call* call);
    tenon_status (*test)(const tenon_child* child);
};

/* Identifies a send or a receive, until the call that began it is complete. */
typedef uint64_t tenon_ticket;
#define TENON_ALL_TRANSFERS UINT64_MAX

/* The team's services. The table is valid until the object that was created with it is destroyed. Its services never
 * wait, and are only for use inside `start`, `test` and `wait`. Those that return a status may also return an error,
 * which the component passes on. The host tests a pending call again after anything that a peer has sent through
 * these services has arrived at this rank; the host may sleep until then. */
typedef struct tenon_team tenon_team;
struct tenon_team {
    tenon_table_header header;
    void* context; /* the host's own */
    const tenon_team_shape* shape;
    int32_t rank;

    /* --- Signals --- */

    /* This rank's flags: as many as the component asked for. */
    const tenon_flag* flags;

    /* Raises flag number `flag` of team member `rank` to `value`, and wakes that rank. Only one rank
     * may ever signal a given flag. Returns TENON_OK. */
    tenon_status (*signal)(const tenon_team* team, int32_t rank, uint32_t flag, uint64_t value);

    /* --- Transfers, for coll. Within a call, one rank's sends to another match that rank's receives in the order in
     * which each rank began them, and a send and its receive have the same size. A send may stay incomplete until
     * its receive is complete. A buffer is in use until its transfer is complete, though a receive buffer is written
     * only after the send has begun. All transfers must be complete before the call is. --- */

    /* These return TENON_OK and a ticket. `rank` is not this one. `size` may be 0, and `data` may then be NULL; such a
     * transfer is matched as any other. If a send and its receive differ in size, a service of one of the two ranks
     * returns an error. In an alltoallv that error is TENON_MISUSE. */
    tenon_status (*send)(const tenon_team* team, int32_t rank, const void* data, size_t size, tenon_ticket* ticket);
    tenon_status (*receive)(const tenon_team* team, int32_t rank, void* data, size_t size, tenon_ticket* ticket);

    /* Returns TENON_OK if that transfer, or TENON_ALL_TRANSFERS, is complete, and else TENON_PENDING. */
    tenon_status (*test)(const tenon_team* team, tenon_ticket ticket);

    /* --- Shared memory, where the shape is `mapped` --- */

    /* This rank's `shared_size` bytes: zeros at first, and aligned to 128. Like its flags, they are
     * at the same offset in the memory of all ranks. */
    void* shared;

    /* Where the memory of `rank` starts in this address space. It has `memory_size` bytes, and holds that rank's
     * symmetric arrays too. Access only the locations that `rank` has told you about. Returns TENON_OK. */
    tenon_status (*memory_of)(const tenon_team* team, int32_t rank, void** start);
    size_t memory_size;

    /* Allocates more of this rank's memory, aligned to 128, until the team ends. Returns TENON_OK. */
    tenon_status (*allocate)(const tenon_team* team, size_t size, void** address);

    /* Wakes all other ranks. Call it after a store that they may be waiting for. */
    void (*wake)(const tenon_team* team);

    /* --- For a composite --- */

    /* The group of each rank. Groups are numbered from 0, in the order of their leaders. */
    const int32_t* group_of;

    /* NULL if the child was not asked for, or does not run on this rank. */
    const tenon_child* children[TENON_CHILD_COUNT];

    /* --- For a component that offloads to hardware. It may use these in `create` too. --- */

    /* Identifies this object. It is equal on all the object's ranks, and differs from the id of every other object
     * on any of those ranks. */
    uint64_t id;

    /* The rank in the job of team member `rank`, as the host and the transports number it; -1 if `rank` is out of
     * range. */
    int32_t (*job_rank_of)(const tenon_team* team, int32_t rank);
};

#endif
