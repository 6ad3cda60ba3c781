// The simulator's clock and its events.
#include "tools/check/simulator/simulator.hpp"

#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::check {
namespace {

// The memory that components may allocate on each rank. It costs only address space until they touch it.
constexpr std::size_t memory_for_components = std::size_t{16} << 20;

// Under Model::polls_unevenly, a rank stalls at about one of this many events.
constexpr std::uint64_t stall_interval = 24;
constexpr double jitters_in_a_stall = 40;

}  // namespace

Simulator::Simulator(framework::Configuration& configuration, const Cluster& cluster, const Model& model,
                     std::uint64_t seed, std::size_t memory, framework::Configuration* of_odd_ranks)
    : job_(configuration, cluster), plan_(cluster.plan(configuration)), network_(model, cluster.nodes, seed) {
    if (of_odd_ranks != nullptr) {
        of_odd_ranks->catalog().join(job_);
        plan_of_odd_ranks_.emplace(cluster.plan(*of_odd_ranks));
    }
    const std::size_t each = utils::round_up(plan_.area_size + memory + memory_for_components, utils::page_size());
    const std::size_t total = each * static_cast<std::size_t>(cluster.ranks);
    memory_ = utils::Mapping(total, MAP_PRIVATE | MAP_ANONYMOUS);
    if (!memory_) {
        throw OutOfMemory(fmt::format("cannot reserve {} for the simulated ranks: {}", utils::describe_size(total),
                                      utils::errno_text()));
    }
    ::madvise(memory_.data(), total, MADV_NOHUGEPAGE);
    const tenon_team_shape shape = cluster.shape();
    for (int rank = 0; rank < cluster.ranks; ++rank) {
        job_.switch_to(rank);
        ranks_.emplace_back(*this, rank, shape,
                            std::span(memory_.data() + each * static_cast<std::size_t>(rank), each));
    }
}

Simulator::Cost Simulator::run(const Program& program) {
    const double start = now_;
    messages_ = 0;
    for (Rank& rank : ranks_) {
        rank.bytes_sent_ = 0;
        rank.is_running_ = true;
        rank.program_ = program(rank);
        schedule(start, rank);
    }
    while (!events_.empty()) {
        const Event event = events_.top();
        events_.pop();
        process(event);
    }
    Cost cost{.messages = messages_};
    for (Rank& rank : ranks_) {
        if (rank.is_running_)
            throw Error(
                fmt::format("rank {} is left behind: it waits, and nothing is on its way. If a peer has stored what it "
                            "waits for, that peer must call team.h's `wake`",
                            rank.rank_));
        if (!rank.unexpected_.empty()) {
            throw Error(fmt::format("rank {} has never received a send of rank {}", rank.rank_,
                                    rank.unexpected_.begin()->first));
        }
        rank.check_guards();
        now_ = std::max(now_, rank.clock_);
        cost.nanoseconds = std::max(cost.nanoseconds, rank.ended_at_ - start);
        cost.most_bytes = std::max(cost.most_bytes, rank.bytes_sent_);
    }
    return cost;
}

void Simulator::cancel() {
    for (Rank& rank : ranks_) {
        job_.switch_to(rank.rank_);
        if (std::exchange(rank.is_in_barrier_, false)) rank.barrier_->cancel();
        if (std::exchange(rank.is_in_call_, false)) rank.coll_->cancel();
    }
}

void Simulator::schedule(double time, Rank& rank, std::function<void()> effect) {
    std::uint64_t index = no_effect;
    if (effect) {
        if (free_effects_.empty()) {
            free_effects_.push_back(effects_.size());
            effects_.emplace_back();
        }
        index = free_effects_.back();
        free_effects_.pop_back();
        effects_[index] = std::move(effect);
    }
    events_.push({time, ++scheduled_, &rank, nullptr, index});
}

void Simulator::process(const Event& event) {
    Rank& rank = *event.rank;
    now_ = std::max(now_, event.time);
    rank.clock_ = std::max(rank.clock_, event.time);
    if (event.flag != nullptr) {
        *event.flag = std::max(*event.flag, event.value);
    } else if (event.value != no_effect) {
        std::exchange(effects_[event.value], nullptr)();
        free_effects_.push_back(event.value);
    }
    if (!rank.is_running_ || event.time < rank.stalled_until_) return;
    if (network_.model().polls_unevenly && (rank.is_in_barrier_ || rank.is_in_call_) &&
        event.time > rank.stalled_until_ && network_.draw() % stall_interval == 0) {
        rank.stalled_until_ = rank.clock_ + jitters_in_a_stall * network_.model().jitter;
        return schedule(rank.stalled_until_, rank);
    }
    job_.switch_to(rank.rank_);
    rank.is_running_ = !rank.program_.test();
    rank.ended_at_ = rank.clock_;
}

}  // namespace tenon::check
