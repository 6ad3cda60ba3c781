#pragma once

#include "framework/barrier/barrier.hpp"
#include "framework/coll/coll.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "tools/check/simulator/network.hpp"
#include "utils/mapping.hpp"
#include "utils/polled_coroutine.hpp"

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tenon::check {

/// Runs the real barrier and coll modules for all ranks of a cluster, in one thread and in simulated time.
///
/// A rank is polled only when an event arrives for it, so a missing wake-up shows as a rank that never finishes. A
/// rendezvous transfer copies its data at the last moment, so a buffer that is reused too early gives a wrong result.
/// Loads from a peer's memory see its stores at once, and take no time.
class Simulator {
public:
    class Rank;

    /// The coroutine that each rank runs. It may await only the operations of its Rank.
    using Program = std::function<utils::PolledCoroutine(Rank&)>;

    struct Cost {
        double nanoseconds = 0;        ///< until the last rank has ended
        std::uint64_t messages = 0;    ///< signals and transfers, of all ranks
        std::uint64_t most_bytes = 0;  ///< the most that any one rank has sent in transfers
    };

    /// `memory` is the number of bytes that the program allocates on each rank. Throws SettingError if no component can
    /// run. With `of_odd_ranks`, every other rank has that configuration, whose plan must be compatible.
    Simulator(framework::Configuration& configuration, const Cluster& cluster, const Model& model, std::uint64_t seed,
              std::size_t memory = 0, framework::Configuration* of_odd_ranks = nullptr);
    Simulator(const Simulator&) = delete;
    Simulator& operator=(const Simulator&) = delete;
    ~Simulator() = default;

    [[nodiscard]] const framework::TeamPlan& plan() const { return plan_; }
    [[nodiscard]] int size() const { return job_.job().ranks; }
    [[nodiscard]] Network& network() { return network_; }

    /// Starts all ranks at the same time, and runs until no event is left. Throws Error if a rank never finishes or
    /// breaks a contract. After that, the simulator may only be destroyed.
    Cost run(const Program& program);

    /// Cancels the calls and barriers that a failed `run` has left pending.
    void cancel();

    [[nodiscard]] Rank& rank_at(int rank) { return ranks_[static_cast<std::size_t>(rank)]; }

    class Rank final : framework::TeamHost {
    public:
        Rank(Simulator& simulator, int rank, const tenon_team_shape& shape, std::span<std::byte> memory);

        [[nodiscard]] int rank() const { return rank_; }

        /// Allocates from the rank's symmetric memory. Nothing is ever freed.
        std::byte* reserve(std::size_t size);

        utils::PolledCoroutine barrier();

        /// Mixes the call's number into its signature.
        utils::PolledCoroutine call(tenon_coll_call call);

        /// Suspends the rank for that long. It makes no progress on collectives meanwhile.
        utils::PolledCoroutine pause(double nanoseconds);

        /// Advances the rank's clock, to account for the time of a reduction.
        void spend(double nanoseconds) { clock_ += nanoseconds; }

        [[nodiscard]] std::size_t allocated() const { return used_; }

        /// A failure of one of the services that a component uses: signal, send, receive, test, allocate or combine.
        struct Failure {
            std::string_view service;
            int countdown = 0;  ///< the use of that service that brings it down to 0 fails
        };
        Failure failure;

        /// Whether an entry of a component has returned an error on this rank.
        bool has_returned_error = false;

        /// Counts one use of a service, and returns whether it is to fail.
        bool fails(std::string_view service);

    private:
        friend class Simulator;

        /// A send or a receive that has not been matched yet.
        struct Unmatched {
            tenon_ticket ticket;
            std::span<std::byte> data;
            std::uint64_t call;
            std::uint64_t signature;
            double time;                                      // when it was posted; for an eager send, its arrival
            std::optional<std::vector<std::byte>> copy = {};  // the payload of an eager send
        };

        [[nodiscard]] int job_rank_of(int rank) const noexcept override { return rank; }
        void signal(int rank, std::size_t offset, std::uint64_t value) override;
        tenon_ticket send(int rank, utils::Bytes data, const framework::Component& user) override;
        tenon_ticket receive(int rank, std::span<std::byte> data, const framework::Component& user) override;
        bool test(tenon_ticket ticket) override;
        std::byte* allocate(std::size_t size) override;
        std::span<std::byte> memory_of(int rank) override;
        void wake(std::span<const int> ranks) noexcept override;

        template <class Object>
        struct Completion;

        /// Calls an entry of a component, and returns whether the call or barrier is complete.
        template <class Entry>
        bool enter(Entry entry);
        void use_service(std::string_view service);
        void check_round(std::uint32_t round) const;
        void add_guard();
        void check_guards() const;
        void check_signal(const Rank& target, const std::uint64_t* flag, std::uint64_t value);

        [[nodiscard]] const Model::Link& link_to(const Rank& other) const;
        double arrival_at(const Rank& other, double sent, std::size_t size);
        tenon_ticket open_ticket();
        void close_ticket(tenon_ticket ticket);
        void match(Rank& sender, Unmatched sent, const Unmatched& posted);

        Simulator& simulator_;
        int rank_;
        int node_;
        std::span<std::byte> memory_;
        std::size_t used_;
        std::vector<std::size_t> guards_;  // the offsets of the guard bytes after the team's area and each allocation
        std::vector<std::byte> after_barrier_;  // the first bytes of the colls' area, as `create` has left them
        double clock_ = 0;
        bool is_running_ = false;
        double ended_at_ = 0;
        double stalled_until_ = 0;
        bool is_in_barrier_ = false;
        bool is_in_call_ = false;
        std::uint64_t calls_ = 0;
        std::uint64_t signature_ = 0;  // of the last call
        std::uint64_t bytes_sent_ = 0;
        std::vector<bool> is_open_;  // by ticket
        std::size_t open_ = 0;
        std::multimap<int, Unmatched> unexpected_;  // unexpected messages, by sender
        std::multimap<int, Unmatched> posted_;      // posted receives, by sender
        std::optional<framework::Barrier> barrier_;
        std::optional<framework::Coll> coll_;
        utils::PolledCoroutine program_;
    };

private:
    struct Event {
        double time;
        std::uint64_t order;
        Rank* rank;
        std::uint64_t* flag;  // the flag that a signal raises, or null
        std::uint64_t value;  // the flag's new value; without a flag, an index into `effects_`, or `no_effect`

        bool operator>(const Event& other) const { return std::pair(time, order) > std::pair(other.time, other.order); }
    };
    static constexpr std::uint64_t no_effect = ~std::uint64_t{0};

    struct Signal {
        int rank;
        std::uint64_t value;
    };

    /// Schedules an event: at `time`, `effect` runs, and then the rank is polled.
    void schedule(double time, Rank& rank, std::function<void()> effect = nullptr);
    void process(const Event& event);

    SimulatedJob job_;
    framework::TeamPlan plan_;
    std::optional<framework::TeamPlan> plan_of_odd_ranks_;
    Network network_;
    utils::Mapping memory_;
    std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
    std::vector<std::function<void()>> effects_;
    std::vector<std::uint64_t> free_effects_;
    std::unordered_map<const std::uint64_t*, Signal> last_signals_;  // by flag; kept only if the model has jitter
    std::uint64_t scheduled_ = 0;
    std::uint64_t messages_ = 0;
    double now_ = 0;
    std::deque<Rank> ranks_;
};

}  // namespace tenon::check
