#include "base/rma/native_operations.hpp"

namespace tenon::base {
namespace {

constexpr std::size_t most_native_operations = 64;

bool is_followed_by_signal(const NativeOperations::Operation& earlier, const NativeOperations::Operation& signal) {
    return earlier.state != NativeOperations::State::done &&
           ((earlier.writes && earlier.context == signal.context) || earlier.precedes(signal.range, true));
}

}  // namespace

void NativeOperations::await_room() {
    if (count_.load(std::memory_order_relaxed) < most_native_operations) return;
    engine_.wait({Activity::transfer}, [this] {
        const std::scoped_lock lock(lock_);
        if (operations_.size() < most_native_operations) return true;
        advance_all();
        return operations_.size() < most_native_operations;
    });
}

void NativeOperations::add(Operation operation) {
    const std::scoped_lock lock(lock_);
    append(std::move(operation));
}

bool NativeOperations::hold(const PutSignal& signal, RmaContext context) {
    if (is_empty()) return false;
    await_room();
    Operation held{.state = State::held,
                   .range = {signal.offset, signal.atomic.width},
                   .writes = true,
                   .context = context,
                   .signal = signal.atomic};
    {
        const std::scoped_lock lock(lock_);
        if (!mark_awaited([&](const Operation& one) { return is_followed_by_signal(one, held); })) return false;
        append(std::move(held));
        if (held_signals_++ == 0) am_dispatcher_.deferred().add(this);
        advance();
        if (held_signals_ == 0) return true;
    }
    engine_.request_tick();
    engine_.handoff().note_leaving();
    return true;
}

bool NativeOperations::send_ready() {
    const std::scoped_lock lock(lock_);
    const std::size_t before = operations_.size();
    advance();
    return operations_.size() != before;
}

void NativeOperations::append(Operation operation) {
    operation.serial = newest() + 1;
    fruitless_scans_ = 0;
    operations_.push_back(std::move(operation));
    newest_.store(operations_.back().serial, std::memory_order_relaxed);
    if (operations_.size() == 1) active_.add(peer_.rank);
    count_.store(operations_.size(), std::memory_order_release);
}

// What continues as active messages is given to the AmRmaOrigin before it leaves the list. So a flush that looks here
// first, and there afterwards, misses nothing.
void NativeOperations::advance() {
    for (Operation& operation : operations_) advance_transfer(operation);
    advance_flush();
    if (held_signals_ != 0) release_signals();
    if (operations_.remove_if([](const Operation& one) { return one.state == State::done; }) == 0) return;
    count_.store(operations_.size(), std::memory_order_release);
    if (operations_.empty()) active_.remove(peer_.rank);
}

void NativeOperations::advance_all() {
    mark_awaited([](const Operation& /*any*/) { return true; });
    advance();
}

void NativeOperations::advance_transfer(Operation& operation) {
    if (operation.state == State::started) {
        // The function is called only if an earlier test has seen an error.
        const tenon_status status = operation.completion->test([](auto* /*completion*/) { return TENON_ERROR; });
        if (status == TENON_PENDING) return;
        if (peer_.transport.component().ok_unless(TENON_DECLINED, status, operation.writes ? "put" : "get")) {
            operation.state = operation.writes ? State::unflushed : State::done;
        } else {
            operation.state = State::declined;
        }
    }
    if (operation.state != State::declined) return;
    const std::size_t offset = operation.range.end() - operation.local.size();
    operation.local =
        operation.local.subspan(operation.writes ? am_origin_.try_put(offset, operation.local, operation.context)
                                                 : am_origin_.try_get(offset, operation.local, operation.context));
    if (operation.local.empty()) operation.state = State::done;
}

// A transport's flush is certain to cover only the writes that were complete when it began.
void NativeOperations::advance_flush() {
    const auto change = [this](State from, State to) {
        for (Operation& one : operations_) {
            if (one.state == from) one.state = to;
        }
    };
    const auto needs_flush = [](const Operation& one) {
        return one.state == State::flushing || (one.state == State::unflushed && one.is_awaited);
    };
    while (std::ranges::any_of(operations_, needs_flush)) {
        const tenon_status status = flush_.test([&](tenon_completion* completion) {
            change(State::unflushed, State::flushing);
            return peer_.transport.flush(peer_.endpoint, completion);
        });
        if (!peer_.transport.component().ok_unless(TENON_PENDING, status, "flush")) return;
        change(State::flushing, State::done);
    }
}

void NativeOperations::release_signals() {
    for (auto signal = operations_.begin(); signal != operations_.end(); ++signal) {
        const auto is_followed = [&](const Operation& earlier) { return is_followed_by_signal(earlier, *signal); };
        if (signal->state != State::held || std::any_of(operations_.begin(), signal, is_followed)) continue;
        am_origin_.send_signal({signal->range.offset, signal->signal}, signal->context);
        signal->state = State::done;
        if (--held_signals_ == 0) am_dispatcher_.deferred().remove(this);
    }
}

}  // namespace tenon::base
