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

/// The state that the ranks of a node share in memory, whichever transport they use. Each rank has a slot with its
/// doorbell, its CPUs and what it is waiting for. A common header holds the failure word, which records the first
/// failure of the job that this node learns of.
class NodeControlBlock {
public:
    /// Why the job has failed. Failure::describe has a sentence for each cause.
    enum class Cause : std::uint8_t {
        died = 1,
        unwound,
        exited,
        left_early,
        dropped_team,
        gave_up,
        transport,
        unreachable,
        limit,
        aborted,
        ended,  ///< on purpose; the detail is the exit status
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

    /// Identifies a stall report, so that the same stall is not reported again.
    struct Report {
        std::atomic<std::chrono::steady_clock::time_point> time;
        std::atomic<std::uint64_t> subject;  ///< identifies the collective call; 0 for any other wait
    };

    struct Reports {
        std::atomic<bool> is_inquiring;  ///< set by the one rank of the node that may write the rest
        Report own;                      ///< the last report made on this node
        Report known;                    ///< the last report known here, from any node
    };

    NodeControlBlock(NodeMemory& memory, const Bootstrap::ProcInfo& proc_info, const CpuSet& own_cpus);

    /// Returns -1 for a rank on another node.
    [[nodiscard]] int local_rank_of(int rank) const noexcept {
        const auto index = static_cast<std::size_t>(rank - ranks_.front());
        return index < local_rank_of_.size() ? local_rank_of_[index] : -1;
    }

    [[nodiscard]] utils::Doorbell& doorbell() const noexcept { return own_->doorbell; }

    /// Returns null for a rank on another node.
    [[nodiscard]] utils::Doorbell* doorbell_of(int rank) const noexcept {
        const int local = local_rank_of(rank);
        return local < 0 ? nullptr : &slots_[static_cast<std::size_t>(local)].doorbell;
    }

    void wake(int rank) const noexcept {
        if (utils::Doorbell* doorbell = doorbell_of(rank)) doorbell->ring();
    }

    /// The CPU set of each rank on the node. The list is complete once all of them have constructed this object.
    [[nodiscard]] std::vector<CpuSet> cpus_of_ranks() const;

    /// Counts this rank among those that have entered the collective call `tag` on its current CPU. Returns true if the
    /// count is above 1 and has reached that of the previous call on this CPU. That is a guess that no other rank on
    /// this CPU has yet to arrive.
    bool arrives_last_on_cpu(std::uint64_t tag) noexcept;

    /// Publishes what this rank is waiting for.
    void publish(Activity activity) noexcept;

    /// Publishes the details of a long wait. Only one thread at a time may call this.
    void publish(const WaitInfo& wait_info) noexcept;

    /// Returns the status of every rank on the node. This costs a few system calls for each rank.
    [[nodiscard]] std::vector<RankStatus> snapshot() const;

    /// Like `snapshot`, for a process outside the job that has opened the node's file. It does not detect stopped
    /// ranks. The result is empty unless the file has a control block with this version's layout, of a job that has
    /// `host_ranks` ranks on this host.
    static std::vector<RankStatus> snapshot_in(int file, std::size_t host_ranks);

    /// The warnings that only one rank of a node prints.
    enum class Warning : std::uint8_t { send_window = 1, mailbox_window = 2 };

    /// Returns true for the first rank to ask.
    [[nodiscard]] bool claim(Warning warning) const noexcept {
        const auto bit = static_cast<std::uint32_t>(warning);
        return (header_->warnings.fetch_or(bit) & bit) == 0;
    }

    [[nodiscard]] Reports& reports() const noexcept { return header_->reports; }

    /// Counts the heap blocks that the node's ranks have freed.
    [[nodiscard]] std::atomic<std::uint64_t>& heap_releases() const noexcept { return header_->heap_releases; }

    /// Marks this rank as shut down, so that its exit is not taken for a failure.
    void announce_gone() noexcept;

    /// Whether all ranks of the node, this one included, have shut down or died.
    [[nodiscard]] bool have_all_gone() const;

    /// A barrier among the node's ranks at the end of the shutdown. It also returns if a rank has failed or exited, or
    /// after `timeout`.
    void finalize_barrier(std::chrono::nanoseconds timeout) noexcept;

    [[nodiscard]] bool has_failure() const noexcept { return header_->failure.load(std::memory_order_relaxed) != 0; }
    [[nodiscard]] std::optional<Failure> failure() const;

    /// Records a failure of `rank`, and wakes all ranks of the node. Does nothing if a failure is already recorded.
    void raise(int rank, Cause cause, std::string_view detail = {}) noexcept;

    /// Raises a failure for the first rank of the node that has exited without shutting down. This costs a system call
    /// for each rank.
    void check_for_dead_ranks();

private:
    using State = RankStatus::State;

    struct alignas(utils::false_sharing_size) Header {
        // 0 until a failure. Then it holds the failed rank (bits 32-63), the index of the slot that has the detail
        // (bits 8-31) and the cause (bits 0-7). Any rank may set it, once, by compare-and-swap. That write publishes
        // the detail and `failed_at`, so `failure()` loads the word with acquire.
        std::atomic<std::uint64_t> failure;
        std::atomic<std::chrono::steady_clock::rep> failed_at;
        std::atomic<std::uint32_t> finalize_arrivals;  ///< how many ranks have entered `finalize_barrier`
        std::atomic<std::uint32_t> warnings;           ///< a bit for each Warning that has been printed
        std::atomic<std::uint64_t> heap_releases;
        std::atomic<std::uint64_t> host_ranks;  ///< how many; only `snapshot_in` reads it
        alignas(utils::false_sharing_size) Reports reports;
    };

    using WaitInfoWords = std::array<std::uint64_t, sizeof(WaitInfo) / sizeof(std::uint64_t)>;

    /// The counts of `arrives_last_on_cpu` for one CPU. The ranks on that CPU write them with relaxed loads and stores.
    /// A race may lose a count, which costs only speed.
    struct alignas(utils::false_sharing_size) Arrivals {
        std::atomic<std::uint64_t> tag;
        std::atomic<std::uint32_t> count;
        std::atomic<std::uint32_t> last_count;
    };

    /// Only the owning rank writes its slot, except for `arrivals` and for the doorbell, which other ranks ring.
    struct RankSlot {
        Arrivals arrivals;  // for the CPUs whose number, modulo the number of slots, is this slot's index
        alignas(utils::false_sharing_size) utils::Doorbell doorbell;
        alignas(utils::false_sharing_size) std::atomic<State> state;  // its release publishes `rank` and `cpus`
        std::atomic<Activity> waiting;
        std::int32_t rank;
        CpuSet cpus;
        // The WaitInfo, written word by word without a lock. A reader may see a mix of two versions, which is better
        // than waiting for a writer that has been stopped.
        std::array<std::atomic<std::uint64_t>, WaitInfoWords().size()> wait_info;
        Detail detail;

        [[nodiscard]] RankStatus status() const;
    };

    NodeMemory& memory_;
    std::vector<int> ranks_;
    std::vector<int> local_rank_of_;  // indexed by rank minus the node's lowest rank
    Header* header_;
    std::span<RankSlot> slots_;
    RankSlot* own_;
    // Serialises `raise` among this process's threads, and so guards `own_->detail`. No other lock is taken under it.
    std::mutex raise_mutex_;
};

}  // namespace tenon::base
