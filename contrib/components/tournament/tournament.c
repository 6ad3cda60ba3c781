/* The tournament barrier (Hensgen, Finkel and Manber 1988), with the wake-up tree of Mellor-Crummey and Scott (1991).
 *
 * In round k, ranks that differ only in bit k play a match, and the lower always wins. The loser signals the winner,
 * and waits to be woken. Rank 0 wins all its matches, and each rank that is woken wakes those that it has beaten. It
 * takes 2 log2(P) steps and 2 (P - 1) signals, and no flag has two writers. */
#include <tenon/mca/barrier.h>

#include <stdlib.h>

enum { wake_up_flag = 0, first_match_flag = 1 };

struct player {
    const tenon_team* team;
    uint32_t wins; /* the rounds in which it has an opponent above it */
    uint64_t number;
    uint32_t round;
    int has_lost;
};

static const tenon_parameter parameters[] = {
    {.name = "priority",
     .type = TENON_PARAMETER_INTEGER,
     .flags = TENON_PARAMETER_UNIFORM,
     .default_value = "15",
     .minimum = "0",
     .maximum = "1000",
     .help = "The barrier with the highest is chosen, unless a list names one."},
};

static uint32_t wins_of(int32_t rank, int32_t ranks) {
    uint32_t wins = 0;
    while ((rank >> wins & 1) == 0 && (int64_t)rank + (INT64_C(1) << wins) < ranks) ++wins;
    return wins;
}

static tenon_status query(const tenon_host* host, const tenon_team_shape* shape, tenon_team_offer* offer) {
    tenon_value priority;
    if (host->parameter(host, "priority", &priority) != TENON_OK) return TENON_ERROR;
    offer->flag_count = first_match_flag + wins_of(0, shape->ranks);
    offer->priority = (int32_t)priority.integer;
    return TENON_OK;
}

static tenon_status create(const tenon_host* host, const tenon_team* team, void** barrier) {
    struct player* player = malloc(sizeof *player);
    if (player == NULL) return host->fail(host, TENON_NO_MEMORY, "out of memory");
    *player = (struct player){.team = team, .wins = wins_of(team->rank, team->shape->ranks)};
    *barrier = player;
    return TENON_OK;
}

static int has_heard(const struct player* player, uint32_t flag) {
    return tenon_flag_read(&player->team->flags[flag]) >= player->number;
}

/* A rank loses in the round of its lowest bit. */
static tenon_status concede(struct player* player) {
    const tenon_team* team = player->team;
    const int round = __builtin_ctz((unsigned)team->rank);
    player->has_lost = 1;
    return team->signal(team, team->rank - (1 << round), first_match_flag + (uint32_t)round, player->number);
}

static tenon_status test(void* barrier) {
    struct player* player = barrier;
    const tenon_team* team = player->team;
    for (; player->round < player->wins; ++player->round) {
        if (!has_heard(player, first_match_flag + player->round)) return TENON_PENDING;
    }
    tenon_status status = team->rank == 0 || player->has_lost ? TENON_OK : concede(player);
    if (status == TENON_OK && team->rank != 0 && !has_heard(player, wake_up_flag)) return TENON_PENDING;

    /* The last that it has beaten has the most to wake. */
    for (uint32_t round = player->wins; round-- > 0 && status == TENON_OK;)
        status = team->signal(team, team->rank + (1 << round), wake_up_flag, player->number);
    return status;
}

static tenon_status start(void* barrier, uint64_t number) {
    struct player* player = barrier;
    *player = (struct player){.team = player->team, .wins = player->wins, .number = number};
    return test(player);
}

static uint32_t current_round(void* barrier) { return ((const struct player*)barrier)->round + 1; }

static const tenon_barrier_table table = {.header = TENON_BARRIER_HEADER,
                                          .query = query,
                                          .create = create,
                                          .destroy = free,
                                          .start = start,
                                          .test = test,
                                          .round = current_round};

static const tenon_component descriptor = {.header = TENON_COMPONENT_HEADER,
                                           .framework = "barrier",
                                           .name = "tournament",
                                           .version = "1.0",
                                           .description = "Pairwise matches up to a champion, who wakes the rest",
                                           .table = &table.header,
                                           .parameters = parameters,
                                           .parameter_count = sizeof parameters / sizeof *parameters,
                                           .parameter_size = sizeof *parameters};

const tenon_component* tenon_component_entry(const tenon_host* host) {
    (void)host;
    return &descriptor;
}
