#pragma once

#include "backend/group.hpp"

#include <torch/csrc/distributed/c10d/Work.hpp>

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace tenon::python {

/// PyTorch's handle to a TensorOperation. A thread that waits for it makes the progress itself. Only a work whose
/// future has been asked for needs another thread, since a future's `wait` calls nothing of the backend's.
class Work final : public c10d::Work {
public:
    /// `title` and `inputs` are for PyTorch's profiler.
    Work(std::shared_ptr<Group> group, c10d::OpType type, const char* title,
         const std::optional<std::vector<at::Tensor>>& inputs);

    bool isCompleted() override;
    [[nodiscard]] int sourceRank() const override;
    std::vector<at::Tensor> result() override { return outputs; }
    bool wait(std::chrono::milliseconds timeout) override;
    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override;

    /// Call it once the operation is settled. Passes its outcome to the profiler and to the future, whose callbacks run
    /// in this call.
    void publish();

    const std::shared_ptr<Group> group;
    const Group::OperationPointer operation = std::make_shared<TensorOperation>();
    std::vector<at::Tensor> outputs;

private:
    void complete(c10::ivalue::Future& future) const;

    std::mutex future_mutex_;  // guards the two below, and `finish`
    c10::intrusive_ptr<c10::ivalue::Future> future_;
    bool is_published_ = false;
};

/// Says that Python is exiting. From then on, a daemon thread whose call fails never returns from it: if it asked for
/// the GIL too late, Python would unwind its stack through PyTorch's destructors, which aborts the process.
void begin_exit() noexcept;

/// In a catch block, without the GIL: throws the exception as PyTorch's bindings expect it.
[[noreturn]] void rethrow_for_torch();

}  // namespace tenon::python
