// The calls of Symmetric<T> that are not inline.
#include <tenon/detail/region.hpp>

#include "base/memory/allocation.hpp"
#include "base/runtime/job.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::detail {

void Region::put(int rank, std::size_t offset, std::span<const std::byte> source) const {
    allocation_->job().memory().put(rank, view_.offset + offset, source);
}

void Region::get(int rank, std::size_t offset, std::span<std::byte> target) const {
    allocation_->job().memory().get(rank, view_.offset + offset, target);
}

void Region::atomic(int rank, std::size_t offset, const tenon_atomic& atomic) const {
    allocation_->job().memory().atomic(rank, view_.offset + offset, atomic);
}

void Region::wait_until(std::size_t index, FunctionRef<bool()> holds) const {
    if (index >= view_.count) throw_out_of_range(0, index, 1);
    base::Engine& engine = allocation_->job().engine();
    engine.require_may_block("wait_until");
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

}  // namespace tenon::detail
