#include "bindings/mpi/preload/roll_call.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Returns the length of the address. */
static socklen_t name_mark(const struct launch* launch, int rank, struct sockaddr_un* address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "tenon-mpi.%u.%016" PRIx64 ".%d",
                                getuid(), launch->key, rank);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

struct roll_call join_roll_call(const struct launch* launch) {
    /* Connecting a datagram socket tells whether a name is bound. It never waits, and the other side does nothing. */
    struct roll_call roll_call = {.mark = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                                  .probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_un address;
    const socklen_t length = name_mark(launch, launch->rank, &address);
    if (roll_call.probe < 0 || bind(roll_call.mark, (struct sockaddr*)&address, length) != 0) {
        if (roll_call.mark >= 0) close(roll_call.mark);
        roll_call.mark = -1;
    }
    return roll_call;
}

int lowest_rank(const struct roll_call* roll_call, const struct launch* launch, bool has_mark) {
    for (int rank = 0; rank < launch->size; ++rank) {
        struct sockaddr_un address;
        const socklen_t length = name_mark(launch, rank, &address);
        if ((connect(roll_call->probe, (struct sockaddr*)&address, length) == 0) == has_mark) return rank;
    }
    return -1;
}

void leave_roll_call(struct roll_call* roll_call) {
    if (roll_call->mark >= 0) close(roll_call->mark);
    if (roll_call->probe >= 0) close(roll_call->probe);
    *roll_call = (struct roll_call){.mark = -1, .probe = -1};
}
