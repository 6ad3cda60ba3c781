#pragma once

#include <cstdint>

struct tenon_task;

namespace tenon::base {

/// Which of the queued tasks a thread may begin.
enum class Take : std::uint8_t { nothing, calls, anything };

/// The queued tasks, as the threads that run them see them. Implemented by TaskPool. Any thread may call it.
class TaskSource {
public:
    /// The first two return null if there is no such task. The caller must pass their result to `run` or `put_back`.
    virtual tenon_task* take(Take which) = 0;
    virtual tenon_task* take_deepest_call(std::uint32_t least_depth) noexcept = 0;
    virtual void put_back(tenon_task& task) noexcept = 0;
    virtual void run(tenon_task& task) noexcept = 0;

    /// Whether all tasks are done.
    [[nodiscard]] virtual bool is_idle() const = 0;

    /// Whether incoming RPCs are queued. It is only a hint.
    [[nodiscard]] virtual bool has_calls() const noexcept = 0;

protected:
    ~TaskSource() = default;
};

}  // namespace tenon::base
