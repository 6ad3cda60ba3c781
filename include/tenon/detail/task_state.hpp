// The states of futures that run the program's functions.
#pragma once

#include <tenon/detail/future_state.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon::detail {

/// The state of a task that runs one function. The function's captures are destroyed before the future becomes ready.
template <class T, class Function>
class TaskState : public ResultState<T> {
public:
    explicit TaskState(Function function) : function_(std::move(function)) {}

private:
    void execute() override {
        if constexpr (std::is_void_v<T>) {
            std::invoke(function_.value());
        } else {
            this->store(std::invoke(function_.value()));
        }
        function_.reset();
    }

    void give_up(std::exception_ptr error, bool is_cancelled) noexcept override {
        function_.reset();
        ResultState<T>::give_up(std::move(error), is_cancelled);
    }

    std::optional<Function> function_;
};

/// The tasks of a job, with their type erased.
class JobTasks {
public:
    virtual ~JobTasks() = default;
    [[nodiscard]] virtual std::size_t size() const = 0;
    virtual void run(std::size_t index) = 0;
};

template <class Function>
class JobTasksOf final : public JobTasks {
public:
    explicit JobTasksOf(std::vector<Function> functions) : functions_(std::move(functions)) {}

    [[nodiscard]] std::size_t size() const override { return functions_.size(); }
    void run(std::size_t index) override { std::invoke(functions_[index]); }

private:
    std::vector<Function> functions_;
};

}  // namespace tenon::detail
