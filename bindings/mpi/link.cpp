#include "bindings/mpi/link.hpp"

#include "base/api/mpi_backend.hpp"
#include "utils/bytes.hpp"

namespace tenon::guest {
namespace {

constexpr int packet_tag = 0;
constexpr int unused_tag = 1;

}  // namespace

Link::Link(MPI_Comm world) : world_(world) {
    int rank = 0;
    check(PMPI_Comm_rank(world, &rank));
    check(PMPI_Irecv(nullptr, 0, MPI_BYTE, rank, unused_tag, world, &endless_));
}

bool Link::send(int rank, std::uint64_t tag, std::span<const std::byte> data) {
    if (detail::GuestRuntime::is_background_thread()) return false;
    const std::scoped_lock lock(send_mutex_);
    Send& next = sends_.emplace_back(Send{std::vector<std::byte>(sizeof tag + data.size())});
    utils::copy_bytes(next.bytes.data(), utils::bytes_of(tag));
    utils::copy_bytes(next.bytes.data() + sizeof tag, data);
    check(PMPI_Isend(next.bytes.data(), static_cast<int>(next.bytes.size()), MPI_BYTE, rank, packet_tag, world_,
                     &next.request));
    ++sent_;
    complete_sends();
    return true;
}

// The caller holds `send_mutex_`.
void Link::complete_sends() {
    for (int is_complete = 1; is_complete != 0 && !sends_.empty();) {
        check(PMPI_Test(&sends_.front().request, &is_complete, MPI_STATUS_IGNORE));
        if (is_complete != 0) sends_.pop_front();
    }
    has_unsent_.store(!sends_.empty(), std::memory_order_relaxed);
}

// It probes, and posts no receive from any source. That would slow the matching of the program's messages, and
// MPICH 5.0 over UCX loses some of the messages for it.
bool Link::begin_receive() {
    int has_found = 0;
    MPI_Message found = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(PMPI_Improbe(MPI_ANY_SOURCE, packet_tag, world_, &has_found, &found, &status));
    if (has_found == 0) return false;
    int size = 0;
    check(PMPI_Get_count(&status, MPI_BYTE, &size));
    source_ = status.MPI_SOURCE;
    inbox_.resize(static_cast<std::size_t>(size));
    check(PMPI_Imrecv(inbox_.data(), size, MPI_BYTE, &found, &receive_));
    return true;
}

bool Link::receive(tenon_message& message) {
    if (detail::GuestRuntime::is_background_thread()) return false;
    if (has_unsent()) {
        const std::scoped_lock lock(send_mutex_);
        complete_sends();
    }
    if (receive_ == MPI_REQUEST_NULL && !begin_receive()) return false;
    int has_arrived = 0;
    check(PMPI_Test(&receive_, &has_arrived, MPI_STATUS_IGNORE));
    if (has_arrived == 0) return false;
    ++received_;
    utils::Bytes bytes = inbox_;
    const auto tag = utils::take<std::uint64_t>(bytes);
    message = {.source = source_, .tag = tag, .data = bytes.data(), .size = bytes.size()};
    return true;
}

// Testing a request that never ends makes the MPI advance all its work. A probe would not do: on some networks Open MPI
// passes it straight to their library, and its nonblocking collectives would stand still.
void Link::poll() noexcept {
    const std::unique_lock lock(poll_mutex_, std::try_to_lock);
    int is_complete = 0;
    if (lock) PMPI_Test(&endless_, &is_complete, MPI_STATUS_IGNORE);
}

void Link::drain() {
    check(PMPI_Cancel(&endless_));
    check(PMPI_Wait(&endless_, MPI_STATUS_IGNORE));
    while (allreduce_natively<std::int64_t>(sent_ - received_, MPI_INT64_T, MPI_SUM, world_) != 0) {
        for (tenon_message message{}; receive(message);) {
        }
    }
    for (Send& unfinished : sends_) check(PMPI_Wait(&unfinished.request, MPI_STATUS_IGNORE));
}

}  // namespace tenon::guest
