#include "backend/work.hpp"

#include "backend/future_watchers.hpp"

#include <pybind11/pybind11.h>

namespace tenon::python {
namespace {

std::atomic<bool> is_exiting = false;

}  // namespace

void begin_exit() noexcept { is_exiting = true; }

void rethrow_for_torch() {
    while (is_exiting && !is_main_thread() && !FutureWatchers::is_own_thread()) ::pause();
    try {
        throw;
    } catch (const SignalRaised&) {
        const pybind11::gil_scoped_acquire held;
        throw pybind11::error_already_set();
    } catch (...) {
        std::rethrow_exception(current_error_for_torch());
    }
}

Work::Work(std::shared_ptr<Group> its_group, c10d::OpType type, const char* title,
           const std::optional<std::vector<at::Tensor>>& inputs)
    : c10d::Work(its_group->team.rank(), type, title, inputs), group(std::move(its_group)) {}

bool Work::isCompleted() {
    if (!operation->is_settled) {
        try {
            const CallScope scope(*group->session);
            if (std::ranges::all_of(operation->calls, &PendingCall::poll)) {
                group->settle_finished(false);
                group->settle(operation);
            } else if (group->is_overdue(*operation)) {
                group->time_out(operation);
            }
        } catch (const Error&) {
            group->settle(operation, current_error_for_torch());
        }
    }
    if (!operation->is_settled) return false;
    publish();
    return true;
}

int Work::sourceRank() const {
    TORCH_CHECK(operation->is_settled && operation->source >= 0, "only a receive that has completed has a source rank");
    return operation->source;
}

bool Work::wait(std::chrono::milliseconds timeout) try {
    group->wait(operation, std::min(timeout, longest_timeout));
    publish();
    if (operation->error) std::rethrow_exception(operation->error);
    synchronize();
    return true;
} catch (const std::exception&) {
    rethrow_for_torch();
}

c10::intrusive_ptr<c10::ivalue::Future> Work::getFuture() {
    std::unique_lock lock(future_mutex_);
    if (future_) return future_;
    auto future = future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    const bool was_published = is_published_;
    lock.unlock();
    if (!operation->is_collective && !operation->calls.empty()) Binding::note_wait(operation->calls.front());
    if (was_published) {
        complete(*future);
    } else if (operation->is_settled || !group->watchers().watch(c10::intrusive_ptr<Work>::reclaim_copy(this))) {
        publish();
    }
    return future;
}

void Work::publish() {
    std::unique_lock lock(future_mutex_);
    const bool is_first = !std::exchange(is_published_, true);
    if (is_first) finish(operation->error);
    const c10::intrusive_ptr<c10::ivalue::Future> future = future_;
    lock.unlock();
    if (future) is_first ? complete(*future) : future->wait();
}

void Work::complete(c10::ivalue::Future& future) const {
    operation->error ? future.setError(operation->error) : future.markCompleted(c10::IValue(outputs));
}

}  // namespace tenon::python
