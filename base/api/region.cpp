// The out-of-line part of Symmetric<T>: RMA through a transport, non-contiguous transfers, waits and error messages.
#include <tenon/detail/region.hpp>

#include "base/api/allocation.hpp"
#include "base/coll/arguments.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace tenon::detail {

namespace {

// Fetching a gap of this size along with the data costs less than another round trip.
constexpr std::size_t longest_gap = 4096;
constexpr std::size_t longest_window = std::size_t{256} << 10;

/// Merges gets of nearby ranges into one get through a bounce buffer. The caller adds the ranges in ascending order of
/// offset, and calls `fetch` after the last one.
class GetCoalescer {
public:
    GetCoalescer(const Region& region, int rank) : region_(region), rank_(rank) {}

    void get(std::size_t offset, std::span<std::byte> target) {
        const std::size_t end = std::max(end_, offset + target.size());
        if (!parts_.empty() && (offset < parts_.front().offset || offset > end_ + longest_gap ||
                                end - parts_.front().offset > longest_window))
            fetch();
        parts_.push_back({offset, target});
        end_ = std::max(end_, offset + target.size());
    }

    void fetch() {
        if (parts_.size() == 1) region_.get(rank_, parts_.front().offset, parts_.front().target);
        if (parts_.size() > 1) {
            const std::size_t start = parts_.front().offset;
            bytes_.resize(end_ - start);
            region_.get(rank_, start, bytes_);
            for (const Part& part : parts_)
                std::memcpy(part.target.data(), &bytes_[part.offset - start], part.target.size());
        }
        parts_.clear();
        end_ = 0;
    }

private:
    struct Part {
        std::size_t offset;
        std::span<std::byte> target;
    };

    const Region& region_;
    int rank_;
    std::vector<Part> parts_;
    std::size_t end_ = 0;
    std::vector<std::byte> bytes_;
};

}  // namespace

void Region::put(int rank, std::size_t offset, std::span<const std::byte> source) const {
    base::TeamState& team = allocation_->team();
    team.memory().put(team.reach(rank), allocation_->rkeys(), offset, source);
}

void Region::get(int rank, std::size_t offset, std::span<std::byte> target) const {
    base::TeamState& team = allocation_->team();
    team.memory().get(team.reach(rank), allocation_->rkeys(), offset, target);
}

void Region::atomic(int rank, std::size_t offset, const tenon_atomic& atomic) const {
    base::TeamState& team = allocation_->team();
    team.memory().atomic(team.reach(rank), allocation_->rkeys(), offset, atomic);
}

// Packs the source first, so each contiguous run at the target takes one put, however scattered the source is.
void Region::put(int rank, const Layout& there, std::span<const std::byte> source, const Layout& here,
                 std::size_t element) const {
    std::vector<std::byte> packed;
    packed.reserve(here.size() * element);
    here.for_each_run([&](std::size_t offset, std::size_t length) {
        const std::span<const std::byte> run = source.subspan(offset * element, length * element);
        packed.insert(packed.end(), run.begin(), run.end());
    });
    std::span<const std::byte> rest = packed;
    there.for_each_run([&](std::size_t offset, std::size_t length) {
        put(rank, offset * element, rest.first(length * element));
        rest = rest.subspan(length * element);
    });
}

void Region::get(int rank, const Layout& there, std::span<std::byte> target, const Layout& here,
                 std::size_t element) const {
    GetCoalescer coalescer(*this, rank);
    const auto get_run = [&](std::size_t from, std::size_t to, std::size_t length) {
        coalescer.get(from * element, target.subspan(to * element, length * element));
    };
    if (there.is_monotonic()) {
        there.for_each_run_with(here, get_run);
    } else {
        std::vector<std::array<std::size_t, 3>> runs;
        there.for_each_run_with(here, [&](auto... run) { runs.push_back({run...}); });
        std::ranges::sort(runs);
        for (const auto& [from, to, length] : runs) get_run(from, to, length);
    }
    coalescer.fetch();
}

void Region::check_wait(std::size_t index) const {
    if (index >= view_.count) throw_out_of_range(0, index, 1);
    base::Engine& engine = allocation_->team().engine();
    engine.require_may_block("wait_until");
    engine.rethrow_deferred_even_in_task();
}

// Returns how often the caller may test the memory in a plain spin loop before it calls `go_on_waiting`. That is 0 in a
// job with a network transport, where a put may arrive only while the target polls.
unsigned Region::begin_wait() const {
    base::Engine& engine = allocation_->team().engine();
    if (!engine.may_spin() || engine.handoff().is_open() || engine.trace() != nullptr || engine.has_failure()) return 0;
    engine.poll_messages();
    engine.rethrow_deferred_even_in_task();
    return 256;
}

void Region::go_on_waiting(FunctionRef<bool()> holds) const {
    base::Engine& engine = allocation_->team().engine();
    engine.wait({base::Activity::memory}, [&] {
        engine.rethrow_deferred_even_in_task();
        return holds();
    });
}

void Region::throw_out_of_range(int rank, std::size_t index, std::size_t count) const {
    if (!allocation_) throw UsageError("this Symmetric is empty: it was moved from, or never allocated");
    if (static_cast<unsigned>(rank) >= view_.ranks) base::throw_rank_out_of_range(rank, view_.ranks);
    throw UsageError(fmt::format("index {} with a count of {} is out of range: the symmetric array has {} elements",
                                 index, count, view_.count));
}

void Region::check_layouts(const Layout& there, const Layout& here, std::size_t count) const {
    if (there.extent() > view_.count && allocation_) {
        throw UsageError(fmt::format("the layout reaches index {}, and the symmetric array has {} elements",
                                     there.extent() - 1, view_.count));
    }
    if (there.size() != here.size()) {
        throw UsageError(
            fmt::format("the layout has {} elements, and this rank's side has {}", there.size(), here.size()));
    }
    if (here.extent() > count) {
        throw UsageError(fmt::format("this rank's layout reaches index {}, and its buffer has {} elements",
                                     here.extent() - 1, count));
    }
}

}  // namespace tenon::detail
