#include "base/team/data_call.hpp"

#include <tenon/error.hpp>
#include <tenon/mca/coll.hpp>

#include <fmt/core.h>

#include <exception>
#include <span>

namespace tenon::base {

bool DataCall::start_sync(SideSwitcher* switcher) {
    ends_with_sync_ = team_.coll_state().checks_every_call;
    sync_.emplace(switcher != nullptr ? switcher->change_block()
                                      : control_allreduce(team_.coll_queue().transfers(), team_.group()));
    return test_sync();
}

bool DataCall::test_sync() {
    if (!sync_->test()) return false;
    sync_.reset();
    return is_empty() || is_finished_ || start_component();
}

// Checks the block that this rank sends to itself. For a call in place, copies the input aside.
void DataCall::prepare_alltoall() {
    const mca::Call view(&for_component);
    const int rank = team_.rank();
    if (view.input(rank).size() != view.output(rank).size()) {
        throw UsageError(fmt::format("rank {} sends {} bytes to rank {}, which expects {}", rank,
                                     view.input(rank).size(), rank, view.output(rank).size()));
    }
    if (for_component.input != for_component.output) return;
    const std::span<std::byte> copy = team_.coll_state().space.take(view.input(0, team_.size()).size());
    mca::copy(copy, view.input().data());
    for_component.input = copy.data();
}

void DataCall::finish_logical() {
    const std::uint32_t operation = for_component.operation;
    const bool is_one_input = team_.size() == 1 || (operation == TENON_COLL_INCLUSIVE_SCAN && team_.rank() == 0) ||
                              (operation == TENON_COLL_EXCLUSIVE_SCAN && team_.rank() == 1);
    if (is_one_input) make_zero_or_one(mca::Call(&for_component).output(), for_component.element_size);
}

tenon_status DataCall::combine(void* reducer, void* result, const void* left, const void* right, std::size_t size) {
    auto& self = *static_cast<DataCall*>(reducer);
    try {
        if (self.loop_ != nullptr) {
            self.loop_(result, left, right, size);
        } else {
            self.reducer_->combine(self.function_, result, left, right, size);
        }
        return TENON_OK;
    } catch (...) {
        self.fail_with(std::current_exception());
        return TENON_ERROR;
    }
}

}  // namespace tenon::base
