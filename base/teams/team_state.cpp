#include "base/teams/team_state.hpp"

#include "base/runtime/job.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {
namespace {

std::size_t take_start_of(Heap& heap, std::size_t size) {
    const std::size_t offset = heap.take(size, utils::line_pair, 0).value();
    heap.commit(offset, size);
    return offset;
}

std::string describe(const Call& call) {
    constexpr std::array kinds = {"", " floating-point", " signed", " unsigned"};
    std::string text(call.name);
    if (call.element.size != 0) {
        text +=
            fmt::format(" of {}{} elements of {} bytes", call.count, kinds.at(call.element.kind), call.element.size);
    } else if (call.count != 0) {
        text += fmt::format(" of object {}", call.count);
    }
    if (call.name == "broadcast") text += fmt::format(" from rank {}", call.variant);
    if (call.name == "allreduce") {
        constexpr std::array operations = {"its own operation", "sum",    "product", "min", "max",
                                           "bit_and",           "bit_or", "bit_xor"};
        text += fmt::format(" with {}", operations.at(call.variant < operations.size() ? call.variant : 0));
    }
    return text;
}

}  // namespace

void throw_rank_out_of_range(int rank, unsigned ranks) {
    throw UsageError(fmt::format("rank {} is out of range: the team has {} ranks", rank, ranks));
}

void TeamState::Turn::refuse(const char* call, const char* other) {
    throw UsageError(
        fmt::format("{} was called while this rank's {} on the same team is unfinished. Collectives go one "
                    "at a time, so a task that makes one must not be queued during another",
                    call, other));
}

TeamState::TeamState(Job& job)
    : job_(job),
      engine_(job.engine()),
      rank_(job.place().rank),
      size_(job.place().size),
      meeting_(job.memory(), engine_, rank_, size_, take_start_of(job.heap(), Meeting::footprint(size_))),
      collectives_(*this) {}

void TeamState::share(const Call& call, std::span<std::byte> data, int root) {
    const auto reducer = detail::Reducer::of<unsigned char>(bit_or);
    do {
        const std::span<std::byte> part = data.first(std::min(data.size(), Meeting::largest));
        std::array<std::byte, Meeting::largest> bytes{};
        if (rank_ == root) std::ranges::copy(part, bytes.begin());
        meet(call, std::span(bytes).first(part.size()), &reducer);
        if (rank_ != root) utils::copy_bytes(part.data(), std::span(bytes).first(part.size()));
        data = data.subspan(part.size());
    } while (!data.empty());
}

std::string TeamState::share_text(std::string text, int root) {
    text.resize(highest(std::array<std::uint64_t, 1>{rank_ == root ? text.size() : 0})[0]);
    share({.name = "text"}, std::as_writable_bytes(std::span(text)), root);
    return text;
}

std::optional<TeamState::Objection> TeamState::first_objection(const std::string& reason) {
    const auto from_end = static_cast<std::uint64_t>(reason.empty() ? 0 : size_ - rank_);
    const int lowest = size_ - static_cast<int>(highest(std::array{from_end})[0]);
    if (lowest == size_) return std::nullopt;
    return Objection{lowest, share_text(reason, lowest)};
}

void TeamState::seal() {
    const Call call{.name = "the end of a collective"};
    if (!meeting_.allreduce(call, {}, nullptr, {Activity::seal, ++steps_})) throw_disagreement(call);
    job_.post_office().begin_next_epoch();
}

void TeamState::settle_releases() {
    const std::uint64_t serial = next_serial();
    job_.roll_call().answer(serial, [this, serial] { settled_ = serial; });
    engine_.wait({Activity::collective}, [&] { return settled_ == serial; });
}

void TeamState::throw_disagreement(const Call& call) {
    collectives_.start_over();
    const std::string own = describe(call);
    const std::string first = share_text(own, 0);
    const Objection other = first_objection(own == first ? "" : own).value_or(Objection{size_ - 1, "something else"});
    throw UsageError(fmt::format("the ranks disagree on a collective call: rank 0 called {}, and rank {} called {}",
                                 first, other.rank, other.reason));
}

}  // namespace tenon::base
