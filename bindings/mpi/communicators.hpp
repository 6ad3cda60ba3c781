#pragma once

#include "bindings/mpi/handle_hash.hpp"
#include "bindings/mpi/team.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace tenon::guest {

/// What Tenon knows of a communicator. MPI lets one thread at a time make its collectives, so only `handle` is shared.
/// All its ranks agree on whether it has a team.
struct Communicator {
    std::atomic<MPI_Comm> handle = MPI_COMM_NULL;
    std::unique_ptr<Team> team;
    Reason reason = Reason::invalid;  ///< why it has no team

    std::uint64_t calls = 0;   ///< until it has a team, large ones count for more
    bool spans_nodes = false;  ///< false until it is known

    /// For the calls that are left to the MPI, by reason. They stay with the entry when it is reused.
    std::array<framework::RecorderPool::Loan, reason_texts.size()> recorders;
    std::uint64_t recorded_calls = 0;
};

/// The communicators on which the program has made a collective. The table is the binding's own, because asking the MPI
/// about an invalid handle would raise an error. An attribute on each communicator tells the table when the MPI frees
/// it. Any thread may call these.
class Communicators {
public:
    Communicators();
    Communicators(const Communicators&) = delete;
    Communicators& operator=(const Communicators&) = delete;
    ~Communicators() = default;

    /// Null if the table lacks it.
    Communicator* find(MPI_Comm handle) {
        Communicator* const recent = recent_[hash_of(handle)].load(std::memory_order_acquire);
        if (recent != nullptr && recent->handle.load(std::memory_order_acquire) == handle) [[likely]]
            return recent;
        return find_in_table(handle);
    }

    /// `handle` must be valid.
    Communicator& add(MPI_Comm handle, Reason reason);

    /// Destroys its team too. Does nothing if the table lacks it.
    void remove(MPI_Comm handle) noexcept;

    /// Removes all. The object must stay, since the MPI may yet delete the attributes.
    void close() noexcept;

private:
    Communicator* find_in_table(MPI_Comm handle);

    int attribute_ = MPI_KEYVAL_INVALID;

    // The entry that was last looked up with each hash. It may since have been reused, so entries are never freed.
    std::array<std::atomic<Communicator*>, 256> recent_{};

    std::mutex mutex_;  // guards the members below; no other lock is taken under it
    std::unordered_map<MPI_Comm, Communicator*> by_handle_;
    std::deque<Communicator> entries_;
    std::vector<Communicator*> unused_;  // has the capacity for all entries
};

}  // namespace tenon::guest
