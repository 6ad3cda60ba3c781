#include "base/node/board.hpp"

#include "utils/host_name.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace tenon::base {

using Clock = std::chrono::steady_clock;

const char* name_of(Activity activity) {
    switch (activity) {
        case Activity::none: return "a poll";
        case Activity::barrier: return "a barrier";
        case Activity::collective:
        case Activity::seal: return "a collective";
        case Activity::drain: return "a drain";
        case Activity::room: return "a send";
        case Activity::transfer: return "a put, get or flush";
        case Activity::memory:
        case Activity::condition: return "wait_until";
        case Activity::future: return "Future::get";
        case Activity::call: return "a remote call";
        case Activity::closing: return "the calls of a procedure that is being destroyed";
        case Activity::retirement: return "retire_workers";
        case Activity::shutdown: break;
    }
    return "the shutdown";
}

std::string Board::Failure::describe() const {
    constexpr std::array<std::string_view, 6> causes = {
        "has ended without shutting Tenon down",
        "has left the job because of an exception",
        "has exited with a failure",
        "has begun to shut Tenon down, without making a collective call that others wait in",
        "has destroyed a team, without making a collective call that others wait in",
        "has lost its transport"};
    return fmt::format("rank {} on {} {}", rank, utils::host_name(), causes.at(static_cast<std::size_t>(cause) - 1));
}

Board::Board(NodeMemory& memory, const Bootstrap::Place& place, const CpuSet& own_cpus)
    : memory_(memory),
      ranks_(place.local_ranks),
      local_rank_of_(static_cast<std::size_t>(ranks_.back() - ranks_.front() + 1), -1) {
    for (std::size_t local = 0; local < ranks_.size(); ++local) {
        local_rank_of_[static_cast<std::size_t>(ranks_[local] - ranks_.front())] = static_cast<int>(local);
    }
    const std::size_t size = sizeof(Header) + ranks_.size() * sizeof(Seat);
    std::byte* area = memory.map("board", size);
    memory.commit({area, size});
    header_ = reinterpret_cast<Header*>(area);
    seats_ = {reinterpret_cast<Seat*>(area + sizeof(Header)), ranks_.size()};

    const int local_rank = local_rank_of(place.rank);
    own_ = &seats_[static_cast<std::size_t>(local_rank)];
    own_->cpus = own_cpus;
    memory.claim_presence(local_rank);
    own_->state.store(State::running, std::memory_order_release);
}

std::vector<CpuSet> Board::cpus_of_ranks() const {
    std::vector<CpuSet> sets;
    for (const Seat& seat : seats_) {
        if (seat.state.load(std::memory_order_acquire) != State::absent) sets.push_back(seat.cpus);
    }
    return sets;
}

bool Board::arrives_last_on_cpu(std::uint64_t tag) noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    Arrivals& arrivals = seats_[static_cast<unsigned>(::sched_getcpu()) % seats_.size()].arrivals;
    std::uint32_t count = arrivals.count.load(relaxed);
    if (arrivals.tag.load(relaxed) != tag) {
        arrivals.tag.store(tag, relaxed);
        arrivals.last_count.store(std::exchange(count, 0), relaxed);
    }
    arrivals.count.store(++count, relaxed);
    return count > 1 && count >= arrivals.last_count.load(relaxed);
}

void Board::post(Waiting waiting) noexcept {
    own_->waiting.store(waiting.step << 8 | static_cast<std::uint64_t>(waiting.activity), std::memory_order_relaxed);
}

Board::Waiting Board::waiting_of(int local_rank) const noexcept {
    const std::uint64_t word = seats_[static_cast<std::size_t>(local_rank)].waiting.load(std::memory_order_relaxed);
    return {static_cast<Activity>(word & 0xff), word >> 8};
}

void Board::announce_gone() noexcept { own_->state.store(State::gone, std::memory_order_release); }

std::optional<Board::Failure> Board::failure() const noexcept {
    const std::uint64_t word = header_->failure.load(std::memory_order_acquire);
    if (word == 0) return std::nullopt;
    const Clock::duration since(header_->failed_at.load(std::memory_order_relaxed));
    return Failure{static_cast<int>(word >> 8), static_cast<Cause>(word & 0xff), Clock::time_point(since)};
}

void Board::raise(int rank, Cause cause) noexcept {
    Clock::rep never = 0;
    header_->failed_at.compare_exchange_strong(never, Clock::now().time_since_epoch().count());
    std::uint64_t none = 0;
    header_->failure.compare_exchange_strong(none,
                                             static_cast<std::uint64_t>(rank) << 8 | static_cast<std::uint64_t>(cause));
    for (Seat& seat : seats_) seat.doorbell.ring();
}

void Board::look_for_dead_ranks() {
    for (std::size_t local = 0; local < seats_.size() && !has_failure(); ++local) {
        // In this order, since a rank that leaves properly says so before its lock goes.
        if (&seats_[local] != own_ && !memory_.is_present(static_cast<int>(local)) &&
            seats_[local].state.load(std::memory_order_acquire) != State::gone) {
            raise(ranks_[local], Cause::died);
        }
    }
}

}  // namespace tenon::base
