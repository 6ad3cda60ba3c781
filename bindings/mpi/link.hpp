#pragma once

#include "bindings/mpi/native.hpp"
#include "utils/mpi_link.hpp"

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

namespace tenon::guest {

/// Sends each of Tenon's packets as one MPI message: its tag, and then its data.
class Link final : public utils::MpiLink {
public:
    /// `world` is a private duplicate of MPI_COMM_WORLD.
    explicit Link(MPI_Comm world);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() = default;

    bool send(int rank, std::uint64_t tag, std::span<const std::byte> data) override;
    bool receive(tenon_message& message) override;
    void consume() override {}

    /// Lets the MPI move its messages, the program's too.
    void poll() noexcept;

    /// Whether a packet may not arrive unless this rank calls the MPI again. `receive` finds out when it has left.
    [[nodiscard]] bool has_unsent() const { return has_unsent_.load(std::memory_order_relaxed); }

    /// Collective, once the job has gone. Receives and drops the packets that are left, which the MPI would complain
    /// of.
    void drain();

private:
    struct Send {
        std::vector<std::byte> bytes;
        MPI_Request request = MPI_REQUEST_NULL;
    };

    void complete_sends();
    bool begin_receive();

    MPI_Comm world_;

    std::mutex poll_mutex_;  // guards `endless_`; it is only ever tried
    MPI_Request endless_ = MPI_REQUEST_NULL;

    // Only the thread that receives uses these.
    std::vector<std::byte> inbox_;
    MPI_Request receive_ = MPI_REQUEST_NULL;
    int source_ = 0;
    std::int64_t received_ = 0;

    std::mutex send_mutex_;  // guards the members below; only the MPI is called under it
    std::deque<Send> sends_;
    std::int64_t sent_ = 0;
    std::atomic<bool> has_unsent_ = false;  // mirrors `!sends_.empty()`
};

}  // namespace tenon::guest
