/* The services that a team offers the components which work on it. They hide the transport. */
#ifndef TENON_MCA_TEAM_H
#define TENON_MCA_TEAM_H

#include <tenon/mca/table.h>

#define TENON_TEAM_MAJOR 1
#define TENON_TEAM_MINOR 0

/* What a choice for a team may depend on: every member is equal on all its ranks. */
typedef struct tenon_team_shape {
    uint32_t size; /* of this structure */
    int32_t ranks;
    int32_t nodes;
    int32_t crowded; /* 1 if ranks outnumber CPUs on any of the nodes */
} tenon_team_shape;

/* A word that one peer writes. It starts at 0 and only rises. The padding keeps it apart from its
 * neighbours on CPUs that fetch cache lines in pairs. */
typedef struct tenon_flag {
    uint64_t value;
    uint64_t reserved[15];
} tenon_flag;

/* All that the signalling rank had written before its signal is visible after this read. */
static inline uint64_t tenon_flag_read(const tenon_flag* flag) {
    return __atomic_load_n(&flag->value, __ATOMIC_ACQUIRE);
}

/* Valid until the object that was created with it is destroyed. */
typedef struct tenon_team tenon_team;
struct tenon_team {
    tenon_table_header header;
    void* context; /* the host's own */
    const tenon_team_shape* shape;
    int32_t rank;

    /* This rank's flags: as many as the component asked for. */
    const tenon_flag* flags;

    /* Raises flag number `flag` of team member `rank` to `value`, and wakes that rank. Only one rank
     * may ever signal a given flag. Never waits; not for use in `create`.
     * Returns TENON_OK or TENON_ERROR. */
    tenon_status (*signal)(const tenon_team* team, int32_t rank, uint32_t flag, uint64_t value);
};

#endif
