// The team services of a simulated rank. A transfer is modelled in one of two ways:
//
//   eager:       data (copied at the send) ->                    the send completes at once
//   rendezvous:  RTS ->   <- get request   data ->   <- FIN      the send completes at the FIN
#include "tools/check/simulator/simulator.hpp"
#include "utils/hash.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::check {
namespace {

constexpr std::size_t guard_bytes = utils::false_sharing_size;
constexpr std::byte guard_value{0x6b};

struct Until {
    const bool& holds;

    [[nodiscard]] bool test() const { return holds; }
};

}  // namespace

using Rank = Simulator::Rank;

Rank::Rank(Simulator& simulator, int rank, const tenon_team_shape& shape, std::span<std::byte> memory)
    : simulator_(simulator),
      rank_(rank),
      node_(simulator.job_.node_of(rank)),
      memory_(memory),
      used_(simulator.plan_.area_size) {
    add_guard();
    const framework::TeamBinding binding{*this, 0, shape, rank};
    const framework::TeamPlan& plan =
        rank % 2 == 1 && simulator.plan_of_odd_ranks_ ? *simulator.plan_of_odd_ranks_ : simulator.plan_;
    barrier_.emplace(plan.barrier, binding);
    coll_.emplace(plan.coll, binding);
    std::ranges::copy(memory.subspan(simulator.plan_.coll.instances.front().offset, guard_bytes),
                      std::back_inserter(after_barrier_));
}

std::byte* Rank::allocate(std::size_t size) {
    if (fails("allocate")) throw OutOfMemory("a simulated `allocate` has failed");
    return reserve(size);
}

std::byte* Rank::reserve(std::size_t size) {
    size = utils::round_up(size, utils::false_sharing_size);
    if (size > memory_.size() - used_ || guard_bytes > memory_.size() - used_ - size)
        throw OutOfMemory("a simulated rank has no memory left");
    std::byte* const start = memory_.data() + std::exchange(used_, used_ + size);
    add_guard();
    return start;
}

void Rank::add_guard() {
    guards_.push_back(used_);
    std::ranges::fill(memory_.subspan(std::exchange(used_, used_ + guard_bytes), guard_bytes), guard_value);
}

void Rank::check_guards() const {
    const auto is_intact = [this](std::size_t offset) {
        return std::ranges::count(memory_.subspan(offset, guard_bytes), guard_value) == std::ptrdiff_t{guard_bytes};
    };
    const std::span colls_area = memory_.subspan(simulator_.plan_.coll.instances.front().offset, after_barrier_.size());
    const bool is_area_intact =
        is_intact(guards_.front()) && (calls_ != 0 || std::ranges::equal(colls_area, after_barrier_));
    if (is_area_intact && std::ranges::all_of(guards_, is_intact)) return;
    throw Error(fmt::format(
        "the memory of rank {} was written beyond {}", rank_,
        is_area_intact ? "what `allocate` has returned" : "the flags and shared bytes that the offer has asked for"));
}

bool Rank::fails(std::string_view service) {
    if (failure.countdown == 0 || service != failure.service) return false;
    return --failure.countdown == 0;
}

void Rank::use_service(std::string_view service) {
    if (fails(service)) throw Error(fmt::format("a simulated `{}` has failed", service));
}

template <class Entry>
bool Rank::enter(Entry entry) {
    try {
        return entry();
    } catch (const Error&) {
        has_returned_error = true;
        throw;
    }
}

// No algorithm takes so many rounds: a count that does includes those of earlier barriers.
void Rank::check_round(std::uint32_t round) const {
    const bool is_plausible = round != 0 && round <= 64 + 4 * static_cast<std::uint32_t>(simulator_.size());
    if (is_plausible || !simulator_.plan_.barrier.instances.front().component->table().has("round")) return;
    throw Error(
        fmt::format("on rank {}, barrier {} stood in round {}. barrier.h, round: it counts from 1 in each barrier",
                    rank_, barrier_->number(), round));
}

/// Awaits a pending barrier or call.
template <class Object>
struct Rank::Completion {
    Rank& rank;
    Object& object;

    [[nodiscard]] bool test() const {
        Network& network = rank.simulator_.network_;
        const std::uint64_t drawn = network.model().polls_unevenly ? network.draw() % 8 : 2;
        if (rank.enter([&] { return (drawn == 0 && object.wait()) || (drawn == 1 && object.test()) || object.test(); }))
            return true;
        if constexpr (requires { object.round(); }) {
            if (network.model().polls_unevenly) rank.check_round(object.round());
        }
        return false;
    }
};

utils::PolledCoroutine Rank::barrier() {
    is_in_barrier_ = true;
    const Completion<framework::Barrier> completion{*this, *barrier_};
    if (!enter([this] { return barrier_->start(); })) co_await completion;
    is_in_barrier_ = false;
}

utils::PolledCoroutine Rank::call(tenon_coll_call call) {
    signature_ = call.signature = utils::mix(call.signature, ++calls_);
    is_in_call_ = true;
    const Completion<framework::Coll> completion{*this, *coll_};
    if (!enter([&] { return coll_->start(&call); })) co_await completion;
    is_in_call_ = false;
    if (open_ != 0) throw Error(fmt::format("rank {} has ended a call before its transfers", rank_));
    is_open_.clear();
}

utils::PolledCoroutine Rank::pause(double nanoseconds) {
    bool is_over = false;
    simulator_.schedule(clock_ + nanoseconds, *this, [&is_over] { is_over = true; });
    const Until over{is_over};
    co_await over;
}

void Rank::signal(int rank, std::size_t offset, std::uint64_t value) {
    use_service("signal");
    Rank& target = simulator_.rank_at(rank);
    auto* const flag = reinterpret_cast<std::uint64_t*>(&target.memory_[offset]);
    if (simulator_.network_.model().jitter != 0) check_signal(target, flag, value);
    const double overhead = link_to(target).overhead;
    clock_ += overhead;
    ++simulator_.messages_;
    simulator_.events_.push(
        {arrival_at(target, clock_, sizeof value) + overhead, ++simulator_.scheduled_, &target, flag, value});
}

void Rank::check_signal(const Rank& target, const std::uint64_t* flag, std::uint64_t value) {
    Signal& last = simulator_.last_signals_.try_emplace(flag, Signal{rank_, value}).first->second;
    if (last.rank != rank_) {
        throw Error(
            fmt::format("ranks {} and {} have signalled the same flag of rank {}. team.h, signal: only one rank may "
                        "ever signal a given flag",
                        last.rank, rank_, target.rank_));
    }
    if (const std::uint64_t before = std::exchange(last.value, value); value < before) {
        throw Error(
            fmt::format("rank {} has lowered a flag of rank {} from {} to {}. team.h, tenon_flag: it only rises", rank_,
                        target.rank_, before, value));
    }
}

tenon_ticket Rank::send(int rank, utils::Bytes data, const framework::Component& /*user*/) {
    use_service("send");
    Rank& target = simulator_.rank_at(rank);
    clock_ += link_to(target).overhead;
    ++simulator_.messages_;
    bytes_sent_ += data.size();
    const tenon_ticket ticket = open_ticket();
    Unmatched unmatched{ticket, {const_cast<std::byte*>(data.data()), data.size()}, calls_, signature_, clock_};
    if (simulator_.network_.is_eager(data.size())) {
        unmatched.copy.emplace(data.begin(), data.end());
        unmatched.time = arrival_at(target, clock_, data.size());
        close_ticket(ticket);
    }
    if (const auto posted = target.posted_.lower_bound(rank_);
        posted != target.posted_.end() && posted->first == rank_) {
        target.match(*this, std::move(unmatched), target.posted_.extract(posted).mapped());
    } else {
        target.unexpected_.emplace(rank_, std::move(unmatched));
    }
    return ticket;
}

tenon_ticket Rank::receive(int rank, std::span<std::byte> data, const framework::Component& /*user*/) {
    use_service("receive");
    const Unmatched unmatched{open_ticket(), data, calls_, signature_, clock_};
    if (const auto sent = unexpected_.lower_bound(rank); sent != unexpected_.end() && sent->first == rank) {
        match(simulator_.rank_at(rank), std::move(unexpected_.extract(sent).mapped()), unmatched);
    } else {
        posted_.emplace(rank, unmatched);
    }
    return unmatched.ticket;
}

bool Rank::test(tenon_ticket ticket) {
    use_service("test");
    return ticket == TENON_ALL_TRANSFERS ? open_ == 0 : !is_open_.at(ticket);
}

std::span<std::byte> Rank::memory_of(int rank) {
    if (rank == rank_) return memory_;
    const Rank& other = simulator_.rank_at(rank);
    return other.node_ == node_ ? other.memory_ : std::span<std::byte>();
}

void Rank::wake(std::span<const int> ranks) noexcept {
    clock_ += simulator_.network_.model().in_node.overhead;
    for (int index = 0; index < (ranks.empty() ? simulator_.size() : std::ssize(ranks)); ++index) {
        Rank& target = simulator_.rank_at(ranks.empty() ? index : ranks[static_cast<std::size_t>(index)]);
        if (&target != this) simulator_.schedule(arrival_at(target, clock_, 0), target);
    }
}

const Model::Link& Rank::link_to(const Rank& other) const { return simulator_.network_.link(node_, other.node_); }

double Rank::arrival_at(const Rank& other, double sent, std::size_t size) {
    return simulator_.network_.arrival(node_, other.node_, sent, size);
}

tenon_ticket Rank::open_ticket() {
    is_open_.push_back(true);
    ++open_;
    return is_open_.size() - 1;
}

void Rank::close_ticket(tenon_ticket ticket) {
    is_open_[ticket] = false;
    --open_;
}

void Rank::match(Rank& sender, Unmatched sent, const Unmatched& posted) {
    if (sent.call != posted.call) {
        throw Error(
            fmt::format("a transfer from rank {} to rank {} has no match in its own call", sender.rank_, rank_));
    }
    if (sent.signature != posted.signature) return;  // as in a job, the receive stays incomplete
    if (sent.data.size() != posted.data.size()) {
        throw UsageError(fmt::format("rank {} sends {} bytes to rank {}, which expects {}", sender.rank_,
                                     sent.data.size(), rank_, posted.data.size()));
    }
    const Model::Link& link = link_to(sender);
    const double ready = std::max(sent.time + (sent.copy ? 0 : link.latency), posted.time);
    const double arrival = sent.copy ? ready : sender.arrival_at(*this, ready + link.latency, sent.data.size());
    simulator_.schedule(
        arrival, *this, [this, &sender, &link, sent = std::move(sent), data = posted.data, ticket = posted.ticket] {
            utils::copy_bytes(data.data(), sent.copy ? utils::Bytes(*sent.copy) : sent.data);
            clock_ += link.overhead + (sender.node_ == node_ ? static_cast<double>(data.size()) * link.per_byte : 0);
            close_ticket(ticket);
            if (sent.copy) return;
            simulator_.schedule(clock_ + link.latency + simulator_.network_.delay(), sender,
                                [&sender, its_ticket = sent.ticket] { sender.close_ticket(its_ticket); });
        });
}

}  // namespace tenon::check
