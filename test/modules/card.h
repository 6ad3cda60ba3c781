/* The extension through which the test barrier `offload` reaches the hardware groups of the test transport `card`. */
#ifndef TENON_TEST_CARD_H
#define TENON_TEST_CARD_H

#include <tenon/mca/table.h>

#define CARD_EXTENSION "test_card_groups"
#define CARD_EXTENSION_MAJOR 1

typedef struct tenon_card_groups tenon_card_groups;
struct tenon_card_groups {
    tenon_table_header header;

    /* Returns 0 if this rank's card has no group left. */
    int (*open)(const tenon_card_groups* card, uint64_t id);
    void (*close)(const tenon_card_groups* card, uint64_t id);

    /* Counts one arrival in that rank's group, and wakes it. */
    void (*arrive)(const tenon_card_groups* card, uint64_t id, int32_t rank);
    uint64_t (*arrivals)(const tenon_card_groups* card, uint64_t id);
};

#endif
