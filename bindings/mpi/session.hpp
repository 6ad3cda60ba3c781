#pragma once

#include "base/api/mpi_backend.hpp"
#include "bindings/mpi/agreement.hpp"
#include "bindings/mpi/communicators.hpp"
#include "bindings/mpi/link.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tenon::guest {

/// All that the binding has between MPI_Init and MPI_Finalize. It decides which communicators get a team.
class Session final : base::HostMpi {
public:
    /// Collective. Sets `running` on all ranks, or says why it cannot on one.
    static void start();

    /// Null before the start, and from the end of MPI_Finalize's callbacks for MPI_COMM_SELF.
    static inline Session* running = nullptr;

    explicit Session(Communicators& communicators);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session() = default;

    [[nodiscard]] Communicators& communicators() { return communicators_; }
    [[nodiscard]] const Datatypes& datatypes() const { return *datatypes_; }

    /// Called after the MPI has made a collective without error, on a communicator that has no team. `entry` is null if
    /// the table lacks it. `size` is that of a block, or 0 if it is not the same on all ranks. Returns why the MPI had
    /// to.
    Reason note_call(MPI_Comm comm, Communicator* entry, Collective collective, std::size_t size);

    /// Null unless the job leaves a run record.
    [[nodiscard]] framework::RecorderPool* recorders() const { return recorders_; }

    /// Counts a call for the usage summary.
    void count_left(Collective collective, Reason reason) noexcept {
        if (!is_metered_) return;
        left_[static_cast<std::size_t>(collective)][static_cast<std::size_t>(reason)].fetch_add(
            1, std::memory_order_relaxed);
    }

    /// Called after each call on a communicator with a team. Other ranks may need the packets that it has sent, while
    /// this one computes. And a rank that never has to wait must still move the MPI's messages now and then.
    void finish_call(Communicator& entry) {
        constexpr std::uint64_t calls_between_polls = 256;
        if (++entry.calls % calls_between_polls == 0) [[unlikely]]
            poll();
        if (link_.has_unsent()) [[unlikely]]
            send_all();
    }

    /// Takes the communicator's team away for good. `why` is printed, unless it is empty or one has been.
    void hand_back(Communicator& entry, Reason reason, const std::string& why);

    /// Frees or disconnects a communicator, with that function of the MPI's.
    int free(tenon_mpi_function function, MPI_Comm* comm);

    void poll() noexcept override { link_.poll(); }

private:
    utils::MpiLink& link() override { return link_; }
    [[nodiscard]] std::vector<LeftCalls> left_calls() const override;

    bool start_runtime();
    void finish();
    void send_all();
    void consider_team(MPI_Comm comm, Communicator& entry);
    [[nodiscard]] bool has_gpu_anywhere(MPI_Comm comm);
    [[nodiscard]] std::unique_ptr<Team> make_team(detail::GuestTeam team);

    Communicators& communicators_;
    PrivateComm world_{MPI_COMM_WORLD};
    PrivateComm self_{MPI_COMM_SELF};
    Agreement agreement_{world_.get()};
    Link link_{world_.get()};
    ArgumentProbe probe_{self_.get()};
    std::optional<Datatypes> datatypes_;
    std::optional<detail::GuestRuntime> runtime_;
    std::optional<GpuWatch> gpu_watch_;

    std::uint64_t team_calls_ = 0;
    framework::RecorderPool* recorders_ = nullptr;
    bool is_metered_ = false;
    bool spans_nodes_ = false;
    std::atomic<bool> has_reported_ = false;
    std::array<std::array<std::atomic<std::uint64_t>, reason_texts.size()>, collectives.size()> left_{};
};

/// Writes "tenon: LINE" on standard error.
void report(const std::string& line);

}  // namespace tenon::guest
