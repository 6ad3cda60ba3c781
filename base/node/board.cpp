#include "base/node/board.hpp"

#include "utils/process_status.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <thread>
#include <utility>

namespace tenon::base {

namespace {

constexpr const char* area_name = "board";

}  // namespace

using Clock = std::chrono::steady_clock;

std::string Board::Failure::describe(const std::string& host) const {
    constexpr std::array<std::string_view, 11> causes = {
        "has ended without shutting Tenon down",
        "has left the job because of an exception",
        "has exited with a failure",
        "has begun to shut Tenon down, without making a collective call that others wait in",
        "has destroyed a team, without making a collective call that others wait in",
        "has given up its unfinished collectives, calls or tasks at the shutdown, because all ranks were only waiting",
        "has lost its transport",
        "is out of reach",
        "has aborted the job",
        "has ended the job with a status",
        "has stalled"};
    return fmt::format("rank {} on {} {}{}", rank, host, causes.at(static_cast<std::size_t>(cause) - 1),
                       detail.empty() ? "" : " (" + detail + ")");
}

Board::Board(NodeMemory& memory, const Bootstrap::Place& place, const CpuSet& own_cpus)
    : memory_(memory),
      ranks_(place.local_ranks),
      local_rank_of_(static_cast<std::size_t>(ranks_.back() - ranks_.front() + 1), -1) {
    for (std::size_t local = 0; local < ranks_.size(); ++local) {
        local_rank_of_[static_cast<std::size_t>(ranks_[local] - ranks_.front())] = static_cast<int>(local);
    }
    const std::size_t size = sizeof(Header) + ranks_.size() * sizeof(Seat);
    std::byte* area = memory.map(area_name, size);
    memory.commit({area, size});
    header_ = reinterpret_cast<Header*>(area);
    seats_ = {reinterpret_cast<Seat*>(area + sizeof(Header)), ranks_.size()};

    const int local_rank = local_rank_of(place.rank);
    own_ = &seats_[static_cast<std::size_t>(local_rank)];
    own_->rank = place.rank;
    own_->cpus = own_cpus;
    memory.claim_presence(local_rank);
    own_->state.store(State::running, std::memory_order_release);
}

std::vector<CpuSet> Board::cpus_of_ranks() const {
    std::vector<CpuSet> sets;
    for (const Seat& seat : seats_) {
        if (seat.state.load(std::memory_order_acquire) != State::starting) sets.push_back(seat.cpus);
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

void Board::post(Activity activity) noexcept { own_->waiting.store(activity, std::memory_order_relaxed); }

void Board::post(const Notice& notice) noexcept {
    const auto words = std::bit_cast<NoticeWords>(notice);
    for (std::size_t index = 0; index < words.size(); ++index)
        own_->notice[index].store(words[index], std::memory_order_relaxed);
}

Sighting Board::Seat::sighting() const {
    const State seen = state.load(std::memory_order_acquire);
    NoticeWords words{};
    std::ranges::copy(notice, words.begin());
    return {seen == State::starting ? -1 : rank, seen, waiting, std::bit_cast<Notice>(words)};
}

std::vector<Sighting> Board::census() const {
    std::vector<Sighting> all;
    for (std::size_t local = 0; local < seats_.size(); ++local) {
        Sighting& one = all.emplace_back(seats_[local].sighting());
        one.rank = ranks_[local];
        const auto status = utils::ProcessStatus::of(memory_.process_of(static_cast<int>(local)).value_or(0));
        if (one.state == State::running && status && status->is_stopped()) one.state = State::stopped;
    }
    return all;
}

std::vector<Sighting> Board::census_in(int file) {
    const utils::Mapping area = NodeMemory::peek(file, area_name);
    std::vector<Sighting> all;
    if (!area || area.size() % sizeof(Seat) != sizeof(Header)) return all;
    for (const Seat& seat :
         std::span(reinterpret_cast<const Seat*>(area.data() + sizeof(Header)), area.size() / sizeof(Seat)))
        all.push_back(seat.sighting());
    return all;
}

void Board::announce_gone() noexcept { own_->state.store(State::gone, std::memory_order_release); }

// A rank that dies once it has said that it is gone raises no failure. But none leaves before all have come, so any
// that is missing ends the wait. One look for each nap keeps a large node's cost linear.
void Board::part(std::chrono::nanoseconds patience) noexcept {
    constexpr std::chrono::microseconds longest_nap(5000);
    ++header_->partings;
    const Clock::time_point end = Clock::now() + patience;
    const auto own_seat = static_cast<std::size_t>(own_ - seats_.data());
    std::size_t watched = own_seat;
    for (std::chrono::microseconds nap(20); header_->partings < seats_.size() && !has_failure() && Clock::now() < end;
         nap = std::min(nap + nap / 2, longest_nap)) {
        watched = (watched + 1) % seats_.size();
        if (watched != own_seat && !memory_.process_of(static_cast<int>(watched))) return;
        std::this_thread::sleep_for(nap);
    }
}

std::optional<Board::Failure> Board::failure() const {
    const std::uint64_t word = header_->failure.load(std::memory_order_acquire);
    if (word == 0) return std::nullopt;
    const Clock::duration since(header_->failed_at.load(std::memory_order_relaxed));
    return Failure{static_cast<int>(word >> 32), static_cast<Cause>(word & 0xff), Clock::time_point(since),
                   std::string(seats_[word >> 8 & 0xffffff].detail.view())};
}

// No step waits for another process, which might die in the middle of its own.
void Board::raise(int rank, Cause cause, std::string_view detail) noexcept {
    const std::scoped_lock lock(raising_);
    if (has_failure()) return;
    own_->detail = Detail::of(detail);
    Clock::rep never = 0;
    header_->failed_at.compare_exchange_strong(never, Clock::now().time_since_epoch().count());
    const auto own_seat = static_cast<std::uint64_t>(own_ - seats_.data());
    std::uint64_t none = 0;
    header_->failure.compare_exchange_strong(
        none, static_cast<std::uint64_t>(rank) << 32 | own_seat << 8 | static_cast<std::uint64_t>(cause));
    for (Seat& seat : seats_) seat.doorbell.ring();
}

void Board::look_for_dead_ranks() {
    for (std::size_t local = 0; local < seats_.size() && !has_failure(); ++local) {
        // In this order, since a rank that leaves properly says so before its lock goes.
        if (&seats_[local] != own_ && !memory_.process_of(static_cast<int>(local)) &&
            seats_[local].state.load(std::memory_order_acquire) != State::gone) {
            raise(ranks_[local], Cause::died);
        }
    }
}

}  // namespace tenon::base
