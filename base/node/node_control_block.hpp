#pragma once

#include "base/bootstrap/bootstrap.hpp"
#include "base/node/node_memory.hpp"
#include "base/node/rank_status.hpp"
#include "base/topology/cpu_set.hpp"
#include "utils/doorbell.hpp"
#include "utils/mapping.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::base {

/// What the ranks of a node post for each other, whatever their transport: doorbells, CPUs, what each waits for, and
/// the failure word.
class NodeControlBlock {
public:
    enum class Cause : std::uint8_t {
        died = 1,
        unwound,
        exited,
        left_early,
        dropped_team,
        gave_up,
        transport,
        unreachable,
        aborted,
        ended,  ///< on purpose; the detail is the status
        stalled
    };

    using Detail = ShortText<2048>;

    struct Failure {
        int rank;
        Cause cause;
        std::chrono::steady_clock::time_point since = {};
        std::string detail = {};

        [[nodiscard]] std::string describe(const std::string& host) const;
    };

    /// A report of a stall.
    struct Report {
        std::atomic<std::chrono::steady_clock::time_point> time;
        std::atomic<std::uint64_t> subject;  ///< tells collective calls apart; 0 for another wait
    };

    struct Reports {
        std::atomic<bool> is_inquiring;  ///< one of the node's ranks, which alone may write the rest
        Report own;                      ///< the last from this node
        Report known;                    ///< the last that it has heard of, from any
    };

    NodeControlBlock(NodeMemory& memory, const Bootstrap::ProcInfo& place, const CpuSet& own_cpus);

    /// -1 for a rank of another node.
    [[nodiscard]] int local_rank_of(int rank) const noexcept {
        const auto index = static_cast<std::size_t>(rank - ranks_.front());
        return index < local_rank_of_.size() ? local_rank_of_[index] : -1;
    }

    [[nodiscard]] utils::Doorbell& doorbell() const noexcept { return own_->doorbell; }

    /// Null for a rank of another node.
    [[nodiscard]] utils::Doorbell* doorbell_of(int rank) const noexcept {
        const int local = local_rank_of(rank);
        return local < 0 ? nullptr : &slots_[static_cast<std::size_t>(local)].doorbell;
    }

    void wake(int rank) const noexcept {
        if (utils::Doorbell* doorbell = doorbell_of(rank)) doorbell->ring();
    }

    /// Once all ranks have their boards.
    [[nodiscard]] std::vector<CpuSet> cpus_of_ranks() const;

    /// Counts this rank among those that have begun the call `tag` on its present CPU. Returns true if there are now as
    /// many as began the call before it there: a guess that no rank on that CPU still has to arrive.
    bool arrives_last_on_cpu(std::uint64_t tag) noexcept;

    /// What this rank waits for.
    void post(Activity activity) noexcept;

    /// One thread at a time.
    void post(const WaitInfo& notice) noexcept;

    /// Of all the node's ranks. It costs some system calls for each.
    [[nodiscard]] std::vector<RankStatus> census() const;

    /// The same for a process outside the job, from the node's file, but with no word on who is stopped. Empty if that
    /// has no board of this version's.
    static std::vector<RankStatus> census_in(int file);

    [[nodiscard]] Reports& reports() const noexcept { return header_->reports; }

    /// How often the node's ranks have freed a block of their heaps.
    [[nodiscard]] std::atomic<std::uint64_t>& heap_releases() const noexcept { return header_->heap_releases; }

    void announce_gone() noexcept;

    /// Returns when all the node's ranks have called it, when one has failed, or after `patience`.
    void finalize_barrier(std::chrono::nanoseconds patience) noexcept;

    [[nodiscard]] bool has_failure() const noexcept { return header_->failure.load(std::memory_order_relaxed) != 0; }
    [[nodiscard]] std::optional<Failure> failure() const;

    /// The first failure stands.
    void raise(int rank, Cause cause, std::string_view detail = {}) noexcept;

    /// Raises a failure for the first. It costs a system call for each rank.
    void look_for_dead_ranks();

private:
    using State = RankStatus::State;

    struct alignas(utils::false_sharing_size) Header {
        // The rank, the seat that has the detail, and the cause. Its release publishes that detail and `failed_at`.
        std::atomic<std::uint64_t> failure;
        std::atomic<std::chrono::steady_clock::rep> failed_at;
        std::atomic<std::uint32_t> partings;
        std::atomic<std::uint64_t> heap_releases;
        alignas(utils::false_sharing_size) Reports reports;
    };

    using NoticeWords = std::array<std::uint64_t, sizeof(WaitInfo) / sizeof(std::uint64_t)>;

    /// Ranks that share a CPU write it in turn. A count that is lost costs only speed.
    struct alignas(utils::false_sharing_size) Arrivals {
        std::atomic<std::uint64_t> tag;
        std::atomic<std::uint32_t> count;
        std::atomic<std::uint32_t> last_count;
    };

    /// Peers read and clear the doorbell. Only the owner writes the rest, except for `arrivals`.
    struct RankSlot {
        Arrivals arrivals;  // of the CPU with this seat's number, modulo the number of seats
        alignas(utils::false_sharing_size) utils::Doorbell doorbell;
        alignas(utils::false_sharing_size) std::atomic<State> state;  // its release publishes `rank` and `cpus`
        std::atomic<Activity> waiting;
        std::int32_t rank;
        CpuSet cpus;
        // A reader may mix two notices, rather than wait for a writer that is stopped.
        std::array<std::atomic<std::uint64_t>, NoticeWords().size()> notice;
        Detail detail;

        [[nodiscard]] RankStatus status() const;
    };

    NodeMemory& memory_;
    std::vector<int> ranks_;
    std::vector<int> local_rank_of_;  // from the node's lowest rank to its highest
    Header* header_;
    std::span<RankSlot> slots_;
    RankSlot* own_;
    std::mutex raising_;
};

}  // namespace tenon::base
