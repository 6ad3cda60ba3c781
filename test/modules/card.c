/* The scaffold's transport, extended to imitate a network card that counts barrier arrivals for a few hardware
 * groups. */
#define tenon_component_entry plain_entry
#include "tools/scaffold/templates/transport.c" /* NOLINT(bugprone-suspicious-include) */
#undef tenon_component_entry

#include "test/modules/card.h"

enum { most_groups = 16 };

struct group {
    _Atomic uint64_t key; /* the group's id plus 1, or 0 if the slot is free */
    _Atomic uint64_t arrivals;
};

struct card {
    struct state plain;
    tenon_card_groups extension;
    struct group (*groups)[most_groups]; /* by local rank */
    int64_t group_count;
};

static const struct card* card_of(const tenon_card_groups* extension) {
    return (const struct card*)((const char*)extension - offsetof(struct card, extension));
}

static struct group* find_group(const struct card* card, int32_t rank, uint64_t key, int64_t among) {
    struct group* groups = card->groups[card->plain.host->local_rank_of(card->plain.host, rank)];
    for (int64_t index = 0; index < among; ++index) {
        if (groups[index].key == key) return &groups[index];
    }
    return NULL;
}

static struct group* own_group(const struct card* card, uint64_t key) {
    return find_group(card, card->plain.host->job->rank, key, card->group_count);
}

static int open_group(const tenon_card_groups* extension, uint64_t id) {
    struct group* group = own_group(card_of(extension), 0);
    if (group == NULL) return 0;
    group->arrivals = 0;
    group->key = id + 1;
    return 1;
}

static void close_group(const tenon_card_groups* extension, uint64_t id) {
    own_group(card_of(extension), id + 1)->key = 0;
}

static void arrive(const tenon_card_groups* extension, uint64_t id, int32_t rank) {
    const struct card* card = card_of(extension);
    struct group* group = find_group(card, rank, id + 1, most_groups);
    if (group != NULL) ++group->arrivals;
    card->plain.host->wake(card->plain.host, rank);
}

static uint64_t arrivals(const tenon_card_groups* extension, uint64_t id) {
    return own_group(card_of(extension), id + 1)->arrivals;
}

static tenon_status open_card(const tenon_host* host, tenon_transport_traits* traits, void** transport) {
    const size_t size = (size_t)host->job->local_ranks * most_groups * sizeof(struct group);
    void* groups = NULL;
    tenon_value count;
    tenon_status status = host->parameter(host, "groups", &count);
    if (status == TENON_OK) status = host->map_node_memory(host, "groups", size, &groups);
    if (status == TENON_OK) status = host->commit_node_memory(host, groups, size);
    if (status == TENON_OK) status = open_transport(host, traits, transport);
    if (status != TENON_OK) return status;
    struct card* card = realloc(*transport, sizeof *card);
    if (card == NULL) abort();
    card->extension = (tenon_card_groups){
        {sizeof card->extension, CARD_EXTENSION_MAJOR, 0}, open_group, close_group, arrive, arrivals};
    card->groups = groups;
    card->group_count = count.integer;
    *transport = card;
    return TENON_OK;
}

static const tenon_table_header* extension(void* transport, const char* name, uint16_t major) {
    return strcmp(name, CARD_EXTENSION) == 0 && major == CARD_EXTENSION_MAJOR
               ? &((struct card*)transport)->extension.header
               : NULL;
}

__attribute__((visibility("default"))) const tenon_component* tenon_component_entry(const tenon_host* host) {
    static tenon_component component;
    static tenon_transport_table table;
    static tenon_parameter both[2] = {
        {.name = "groups", .type = TENON_PARAMETER_INTEGER, .default_value = "16", .maximum = "16"}};
    both[1] = parameters[0];
    component = *plain_entry(host);
    table = *(const tenon_transport_table*)component.table;
    table.open = open_card;
    table.extension = extension;
    component.name = NAME;
    component.table = &table.header;
    component.parameters = both;
    component.parameter_count = 2;
    return &component;
}
