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

// A blocking get with a layout waits for its transfers once it has this much in bounce buffers, or this many runs.
constexpr std::size_t most_bounced_bytes = std::size_t{4} << 20;
constexpr std::size_t most_bounced_runs = std::size_t{64} << 10;

// A started put with a layout packs the runs that are shorter than this on average, and sends longer ones in place.
constexpr std::size_t shortest_run_in_place = 1024;

/// Merges gets of nearby ranges into one get through a bounce buffer, and overlaps the merged gets. The caller adds the
/// ranges in ascending order of offset, and calls `finish` after the last one. If a call throws, the job has failed,
/// and nothing writes to the buffers.
class GetCoalescer {
public:
    GetCoalescer(base::Allocation& allocation, int world_rank) : allocation_(allocation), rank_(world_rank) {}

    void get(std::size_t offset, std::span<std::byte> target) {
        const std::size_t end = std::max(end_, offset + target.size());
        if (!parts_.empty() && (offset < parts_.front().offset || offset > end_ + longest_gap ||
                                end - parts_.front().offset > longest_window)) {
            merge();
            if (bounced_bytes_ >= most_bounced_bytes || bounced_.size() + gets_.size() >= most_bounced_runs) fetch();
        }
        parts_.push_back({offset, target});
        end_ = std::max(end_, offset + target.size());
    }

    void finish() {
        merge();
        fetch();
    }

private:
    struct Part {
        std::size_t offset;
        std::span<std::byte> target;
    };

    /// A get into the caller's buffer or, if `target` is empty, into the next `size` bytes of the bounce buffer.
    struct Get {
        std::size_t offset;
        std::size_t size;
        std::span<std::byte> target;
    };

    void merge() {
        if (parts_.empty()) return;
        const std::size_t start = parts_.front().offset;
        gets_.push_back({start, end_ - start, parts_.size() == 1 ? parts_.front().target : std::span<std::byte>()});
        if (parts_.size() > 1) {
            for (const Part& part : parts_) bounced_.push_back({bounced_bytes_ + part.offset - start, part.target});
            bounced_bytes_ += end_ - start;
        }
        parts_.clear();
        end_ = 0;
    }

    // The gets have a context of their own, so that the flush waits for no other operation.
    void fetch() {
        base::RemoteMemory& memory = allocation_.team().memory();
        const RmaMode mode{.context = reinterpret_cast<RmaContext>(this), .waits = gets_.size() == 1};
        bytes_.resize(bounced_bytes_);
        std::span<std::byte> room = bytes_;
        for (Get& get : gets_) {
            if (get.target.empty()) get.target = std::exchange(room, room.subspan(get.size)).first(get.size);
            memory.get(rank_, allocation_.rkeys(), get.offset, get.target, mode);
        }
        if (!mode.waits) memory.flush_transport_of(rank_, mode.context);
        for (const Part& part : bounced_) std::memcpy(part.target.data(), &bytes_[part.offset], part.target.size());
        gets_.clear();
        bounced_.clear();
        bounced_bytes_ = 0;
    }

    base::Allocation& allocation_;
    int rank_;
    std::vector<Part> parts_;  // not yet merged
    std::size_t end_ = 0;      // of those parts
    std::vector<Get> gets_;
    std::vector<Part> bounced_;  // their offsets are in the bounce buffer
    std::size_t bounced_bytes_ = 0;
    std::vector<std::byte> bytes_;
};

[[gnu::always_inline]] inline bool try_put_word(base::TeamState& team, int rank, std::size_t offset,
                                                utils::Bytes source, RmaContext context) {
    std::uint64_t word = 0;
    if (source.size() != sizeof word) return false;
    std::memcpy(&word, source.data(), sizeof word);
    return team.memory().try_put_word(team.group().in_world(rank), offset, word, context);
}

}  // namespace

void Region::put(int rank, std::size_t offset, std::span<const std::byte> source) const {
    if (!try_put_word(allocation_->team(), rank, view_.offset + offset, source, detail::default_context))
        put(rank, offset, source, nullptr, {});
}

void Region::put(int rank, std::size_t offset, std::span<const std::byte> source, const Signal* signal,
                 RmaMode mode) const {
    base::TeamState& team = allocation_->team();
    if (signal == nullptr && try_put_word(team, rank, view_.offset + offset, source, mode.context)) return;
    base::PutSignal in_heap{};
    if (signal != nullptr) in_heap = {signal->region.view_.offset + signal->offset, signal->atomic};
    team.memory().put(team.reach(rank), allocation_->rkeys(), offset, source, signal == nullptr ? nullptr : &in_heap,
                      mode);
}

void Region::get(int rank, std::size_t offset, std::span<std::byte> target) const { get(rank, offset, target, {}); }

void Region::get(int rank, std::size_t offset, std::span<std::byte> target, RmaMode mode) const {
    base::TeamState& team = allocation_->team();
    team.memory().get(team.reach(rank), allocation_->rkeys(), offset, target, mode);
}

void Region::atomic(int rank, std::size_t offset, const tenon_atomic& atomic) const {
    this->atomic(rank, offset, atomic, default_context);
}

void Region::atomic(int rank, std::size_t offset, const tenon_atomic& atomic, RmaContext context) const {
    base::TeamState& team = allocation_->team();
    team.memory().atomic(team.reach(rank), allocation_->rkeys(), offset, atomic, context);
}

void Region::start_atomic(int rank, std::size_t offset, const tenon_atomic& atomic, void* fetched,
                          RmaContext context) const {
    base::TeamState& team = allocation_->team();
    team.memory().start_atomic(team.reach(rank), allocation_->rkeys(), offset, atomic,
                               {static_cast<std::byte*>(fetched), atomic.width}, context);
}

void Region::put(int rank, const Layout& there, std::span<const std::byte> source, const Layout& here,
                 std::size_t element) const {
    put(rank, there, source, here, element, nullptr, {});
}

// A packed source needs one put for each contiguous run at the target, however scattered the source is. It ends with
// this call, so its puts wait until the transport has let go of it. A signal goes with the last put.
void Region::put(int rank, const Layout& there, std::span<const std::byte> source, const Layout& here,
                 std::size_t element, const Signal* signal, RmaMode mode) const {
    if (there.size() == 0) return put(rank, 0, {}, signal, mode);
    std::size_t left = there.size();
    const auto put_run = [&](std::size_t offset, std::span<const std::byte> run) {
        left -= run.size() / element;
        put(rank, offset * element, run, left == 0 ? signal : nullptr, mode);
    };
    std::size_t runs = 0;
    if (!mode.waits) here.for_each_run([&](auto... /*run*/) { ++runs; });
    if (!mode.waits && (runs == 1 || here.size() * element / runs >= shortest_run_in_place)) {
        return there.for_each_run_with(here, [&](std::size_t to, std::size_t from, std::size_t length) {
            put_run(to, source.subspan(from * element, length * element));
        });
    }
    std::vector<std::byte> packed;
    packed.reserve(here.size() * element);
    here.for_each_run([&](std::size_t offset, std::size_t length) {
        const std::span<const std::byte> run = source.subspan(offset * element, length * element);
        packed.insert(packed.end(), run.begin(), run.end());
    });
    mode.waits = true;
    std::span<const std::byte> rest = packed;
    there.for_each_run([&](std::size_t offset, std::size_t length) {
        put_run(offset, rest.first(length * element));
        rest = rest.subspan(length * element);
    });
}

void Region::get(int rank, const Layout& there, std::span<std::byte> target, const Layout& here,
                 std::size_t element) const {
    get(rank, there, target, here, element, {});
}

void Region::get(int rank, const Layout& there, std::span<std::byte> target, const Layout& here, std::size_t element,
                 RmaMode mode) const {
    if (!mode.waits) {
        return there.for_each_run_with(here, [&](std::size_t from, std::size_t to, std::size_t length) {
            get(rank, from * element, target.subspan(to * element, length * element), mode);
        });
    }
    GetCoalescer coalescer(*allocation_, allocation_->team().reach(rank));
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
    coalescer.finish();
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

void Region::throw_other_team() {
    throw UsageError("the signal's array is not of the same team as the data's. Allocate both from one team");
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
