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
    const framework::TeamBinding binding{*this, 0, shape, rank};
    barrier_.emplace(simulator.plan_.barrier, binding);
    coll_.emplace(simulator.plan_.coll, binding);
}

std::byte* Rank::allocate(std::size_t size) {
    size = utils::round_up(size, utils::false_sharing_size);
    if (size > memory_.size() - used_) throw OutOfMemory("a simulated rank has no memory left");
    return memory_.data() + std::exchange(used_, used_ + size);
}

utils::PolledCoroutine Rank::barrier() {
    if (!barrier_->start()) co_await *barrier_;
}

utils::PolledCoroutine Rank::call(tenon_coll_call call) {
    call.signature = utils::mix(call.signature, ++calls_);
    if (!coll_->start(&call)) co_await *coll_;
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
    Rank& target = simulator_.rank_at(rank);
    const double overhead = link_to(target).overhead;
    clock_ += overhead;
    ++simulator_.messages_;
    simulator_.events_.push({arrival_at(target, clock_, sizeof value) + overhead, ++simulator_.scheduled_, &target,
                             reinterpret_cast<std::uint64_t*>(&target.memory_[offset]), value});
}

tenon_ticket Rank::send(int rank, utils::Bytes data, const framework::Component& /*user*/) {
    Rank& target = simulator_.rank_at(rank);
    clock_ += link_to(target).overhead;
    ++simulator_.messages_;
    bytes_sent_ += data.size();
    const tenon_ticket ticket = open_ticket();
    Unmatched unmatched{ticket, {const_cast<std::byte*>(data.data()), data.size()}, clock_};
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
    const Unmatched unmatched{open_ticket(), data, clock_};
    if (const auto sent = unexpected_.lower_bound(rank); sent != unexpected_.end() && sent->first == rank) {
        match(simulator_.rank_at(rank), std::move(unexpected_.extract(sent).mapped()), unmatched);
    } else {
        posted_.emplace(rank, unmatched);
    }
    return unmatched.ticket;
}

bool Rank::test(tenon_ticket ticket) { return ticket == TENON_ALL_TRANSFERS ? open_ == 0 : !is_open_.at(ticket); }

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
