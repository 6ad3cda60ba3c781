#include "base/node/node_control_block.hpp"

#include "utils/process_status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <thread>
#include <utility>

namespace tenon::base {

namespace {

constexpr const char* area_name = "board";

// A process in a PID namespace of its own may still have the outer one's /proc, where its ids mean other processes. The
// line NSpid lists its id in each namespace, from that of /proc inwards.
bool has_own_proc() {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("NSpid:")) return std::ranges::count(line, '\t') == 1;
    }
    return true;
}

}  // namespace

using Clock = std::chrono::steady_clock;

std::string NodeControlBlock::Failure::describe(const std::string& host) const {
    constexpr std::array<std::string_view, 12> causes = {
        "has ended without shutting Tenon down",
        "has left the job because of an exception",
        "has exited with a failure",
        "has begun to shut Tenon down, without making a collective call that others wait in",
        "has destroyed a team, without making a collective call that others wait in",
        "has given up its unfinished collectives, calls or tasks at the shutdown, because all ranks were only waiting",
        "has lost its transport",
        "is out of reach",
        "has reached a limit of the system",
        "has aborted the job",
        "has ended the job with a status",
        "has stalled"};
    return fmt::format("rank {} on {} {}{}", rank, host, causes.at(static_cast<std::size_t>(cause) - 1),
                       detail.empty() ? "" : " (" + detail + ")");
}

NodeControlBlock::NodeControlBlock(NodeMemory& memory, const Bootstrap::ProcInfo& proc_info, const CpuSet& own_cpus)
    : memory_(memory),
      ranks_(proc_info.local_ranks),
      local_rank_of_(static_cast<std::size_t>(ranks_.back() - ranks_.front() + 1), -1) {
    for (std::size_t local = 0; local < ranks_.size(); ++local) {
        local_rank_of_[static_cast<std::size_t>(ranks_[local] - ranks_.front())] = static_cast<int>(local);
    }
    const std::size_t size = sizeof(Header) + ranks_.size() * sizeof(RankSlot);
    std::byte* area = memory.map(area_name, size);
    memory.commit({area, size});
    header_ = reinterpret_cast<Header*>(area);
    header_->host_ranks = proc_info.host_ranks.size();
    slots_ = {reinterpret_cast<RankSlot*>(area + sizeof(Header)), ranks_.size()};

    const int local_rank = local_rank_of(proc_info.rank);
    own_ = &slots_[static_cast<std::size_t>(local_rank)];
    own_->rank = proc_info.rank;
    own_->cpus = own_cpus;
    memory.take_liveness_lock(local_rank);
    own_->state.store(State::running, std::memory_order_release);
}

std::vector<CpuSet> NodeControlBlock::cpus_of_ranks() const {
    std::vector<CpuSet> sets;
    for (const RankSlot& slot : slots_) {
        if (slot.state.load(std::memory_order_acquire) != State::starting) sets.push_back(slot.cpus);
    }
    return sets;
}

bool NodeControlBlock::arrives_last_on_cpu(std::uint64_t tag) noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    Arrivals& arrivals = slots_[static_cast<unsigned>(::sched_getcpu()) % slots_.size()].arrivals;
    std::uint32_t count = arrivals.count.load(relaxed);
    if (arrivals.tag.load(relaxed) != tag) {
        arrivals.tag.store(tag, relaxed);
        arrivals.last_count.store(std::exchange(count, 0), relaxed);
    }
    arrivals.count.store(++count, relaxed);
    return count > 1 && count >= arrivals.last_count.load(relaxed);
}

void NodeControlBlock::publish(Activity activity) noexcept { own_->waiting.store(activity, std::memory_order_relaxed); }

void NodeControlBlock::publish(const WaitInfo& wait_info) noexcept {
    const auto words = std::bit_cast<WaitInfoWords>(wait_info);
    for (std::size_t index = 0; index < words.size(); ++index)
        own_->wait_info[index].store(words[index], std::memory_order_relaxed);
}

RankStatus NodeControlBlock::RankSlot::status() const {
    const State seen = state.load(std::memory_order_acquire);
    WaitInfoWords words{};
    std::ranges::copy(wait_info, words.begin());
    const auto info = std::bit_cast<WaitInfo>(words);
    return {seen == State::starting ? -1 : rank, seen, waiting, info, Clock::now() - info.polled_at};
}

std::vector<RankStatus> NodeControlBlock::snapshot() const {
    std::vector<RankStatus> all;
    const bool sees_processes = has_own_proc();
    for (std::size_t local = 0; local < slots_.size(); ++local) {
        RankStatus& one = all.emplace_back(slots_[local].status());
        one.rank = ranks_[local];
        if (!sees_processes) continue;
        const auto status = utils::ProcessStatus::of(memory_.process_of(static_cast<int>(local)).value_or(0));
        if (one.state == State::running && status && status->is_stopped()) one.state = State::stopped;
    }
    return all;
}

std::vector<RankStatus> NodeControlBlock::snapshot_in(int file, std::size_t host_ranks) {
    const utils::Mapping area = NodeMemory::peek(file, area_name);
    std::vector<RankStatus> all;
    if (!area || area.size() % sizeof(RankSlot) != sizeof(Header) ||
        reinterpret_cast<const Header*>(area.data())->host_ranks != host_ranks)
        return all;
    for (const RankSlot& slot :
         std::span(reinterpret_cast<const RankSlot*>(area.data() + sizeof(Header)), area.size() / sizeof(RankSlot)))
        all.push_back(slot.status());
    return all;
}

void NodeControlBlock::announce_gone() noexcept { own_->state.store(State::gone, std::memory_order_release); }

// A rank that dies after `announce_gone` raises no failure. But no rank leaves this barrier before all have entered it,
// so the wait can end as soon as any rank's process is missing. Each iteration checks only one other rank, which keeps
// the total cost linear on a large node.
void NodeControlBlock::finalize_barrier(std::chrono::nanoseconds timeout) noexcept {
    constexpr std::chrono::microseconds longest_delay(5000);
    ++header_->finalize_arrivals;
    const Clock::time_point end = Clock::now() + timeout;
    const auto own_slot = static_cast<std::size_t>(own_ - slots_.data());
    std::size_t watched = own_slot;
    for (std::chrono::microseconds delay(20);
         header_->finalize_arrivals < slots_.size() && !has_failure() && Clock::now() < end;
         delay = std::min(delay + delay / 2, longest_delay)) {
        watched = (watched + 1) % slots_.size();
        if (watched != own_slot && !memory_.process_of(static_cast<int>(watched))) return;
        std::this_thread::sleep_for(delay);
    }
}

std::optional<NodeControlBlock::Failure> NodeControlBlock::failure() const {
    const std::uint64_t word = header_->failure.load(std::memory_order_acquire);
    if (word == 0) return std::nullopt;
    const Clock::duration since(header_->failed_at.load(std::memory_order_relaxed));
    return Failure{static_cast<int>(word >> 32), static_cast<Cause>(word & 0xff), Clock::time_point(since),
                   std::string(slots_[word >> 8 & 0xffffff].detail.view())};
}

// No step here waits for another process, because that process might die in the middle of its own `raise`.
void NodeControlBlock::raise(int rank, Cause cause, std::string_view detail) noexcept {
    const std::scoped_lock lock(raise_mutex_);
    if (has_failure()) return;
    own_->detail = Detail::of(detail);
    Clock::rep never = 0;
    header_->failed_at.compare_exchange_strong(never, Clock::now().time_since_epoch().count());
    const auto own_slot = static_cast<std::uint64_t>(own_ - slots_.data());
    std::uint64_t none = 0;
    header_->failure.compare_exchange_strong(
        none, static_cast<std::uint64_t>(rank) << 32 | own_slot << 8 | static_cast<std::uint64_t>(cause));
    for (RankSlot& slot : slots_) slot.doorbell.ring();
}

bool NodeControlBlock::have_all_gone() const {
    for (std::size_t local = 0; local < slots_.size(); ++local) {
        const bool is_alive = &slots_[local] == own_ || memory_.process_of(static_cast<int>(local));
        if (is_alive && slots_[local].state.load(std::memory_order_acquire) != State::gone) return false;
    }
    return true;
}

void NodeControlBlock::check_for_dead_ranks() {
    for (std::size_t local = 0; local < slots_.size() && !has_failure(); ++local) {
        // Test the lock first and the state second. A rank that exits properly sets its state before its lock is
        // released.
        if (&slots_[local] != own_ && !memory_.process_of(static_cast<int>(local)) &&
            slots_[local].state.load(std::memory_order_acquire) != State::gone) {
            raise(ranks_[local], Cause::died);
        }
    }
}

}  // namespace tenon::base
