/* The MPI's own calls, which are in flight during blocking collectives. A receive is posted in the step of its send. */
#include "random.h"
#include "steps.h"

enum { plain_tag = 100 };

static struct pending {
    const char* name;
    MPI_Request requests[2];
    struct buffer in, out;
} pending[6];
static int pending_count;

void finish_requests(void) {
    for (int i = 0; i < pending_count; ++i) {
        note("waiting for %s", pending[i].name);
        MPI_Status statuses[2];
        MPI_Waitall(2, pending[i].requests, statuses);
        finish_call(pending[i].name, &pending[i].in, &pending[i].out);
    }
    pending_count = 0;
}

void start_any_request(MPI_Comm comm) {
    static const char* const names[] = {"isend and irecv", "ibarrier", "ibcast", "iallreduce"};
    if (pending_count == LENGTH(pending)) finish_requests();
    const int rank = rank_in(comm);
    const int size = size_of(comm);
    const int kind = below(&shared, LENGTH(names));
    const int peer = below(&shared, size);
    const struct data data = kind == 3 ? any_reduced_data() : any_moved_data();
    const int length = any_length(&shared, &data, 1 << 20);
    struct pending* call = &pending[pending_count++];
    *call = (struct pending){.name = names[kind], .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    const struct buffer in = call->in = make_buffer(&data, kind == 3 ? for_reduction : in_order, 1, &length);
    const struct buffer out = call->out = make_buffer(&data, kind == 3 ? for_reduction : in_order, 1, &length);
    note("%s of %d %s", call->name, length, data.element->name);
    switch (kind) {
        case 0:
            MPI_Irecv(out.start, out.count, out.type, (rank + size - peer) % size, plain_tag, comm, &call->requests[0]);
            MPI_Isend(in.start, in.count, in.type, (rank + peer) % size, plain_tag, comm, &call->requests[1]);
            break;
        case 1: MPI_Ibarrier(comm, call->requests); break;
        case 2: MPI_Ibcast(out.start, out.count, out.type, peer, comm, call->requests); break;
        default: MPI_Iallreduce(in.start, out.start, out.count, out.type, data.operation->op, comm, call->requests);
    }
}

/* The receiver joins the collective only once it has the message, which needs progress on the waiting sender. */
void send_across_a_collective(MPI_Comm comm) {
    const int size = size_of(comm);
    if (size == 1) return;
    const int rank = rank_in(comm);
    const int sender = below(&shared, size);
    const int receiver = (sender + 1 + below(&shared, size - 1)) % size;
    struct data data = any_moved_data();
    while (data.element->needs_short_messages) data = any_moved_data();
    const int length = data.unit * ((200000 + below(&shared, 400000)) / (data.unit * data.element->extent));
    struct buffer buffer = {0};
    if (rank == sender || rank == receiver) buffer = make_buffer(&data, in_order, 1, &length);
    note("a message of %d %s from %d to %d", length, data.element->name, sender, receiver);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == sender) MPI_Isend(buffer.start, buffer.count, buffer.type, receiver, plain_tag, comm, &request);
    if (rank == receiver) MPI_Recv(buffer.start, buffer.count, buffer.type, sender, plain_tag, comm, MPI_STATUS_IGNORE);
    call_any_collective(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    finish_call("the message", &(struct buffer){0}, &buffer);
}

/* It would catch a message that a collective sent on the user's communicator. */
void receive_from_any_source(MPI_Comm comm) {
    const int rank = rank_in(comm);
    if (size_of(comm) == 1) return; /* there it catches the messages of MPICH 4's own collectives */
    int received = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
#if defined(MPICH) && MPICH_NUMVERSION >= 50000000 /* between hosts, it loses messages for MPI_ANY_SOURCE */
    const int source = (rank + size_of(comm) - 1) % size_of(comm);
#else
    const int source = MPI_ANY_SOURCE;
#endif
    MPI_Irecv(&received, 1, MPI_INT, source, MPI_ANY_TAG, comm, &request);
    call_any_collective(comm);
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size_of(comm), plain_tag + 1, comm);
    MPI_Wait(&request, &status);
    note("a wildcard received %d from %d with tag %d", received, status.MPI_SOURCE, status.MPI_TAG);
    MPI_Barrier(comm); /* keeps the messages of later steps from it */
}
