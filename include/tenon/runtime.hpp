#pragma once

#include <tenon/detail/function_ref.hpp>
#include <tenon/export.hpp>
#include <tenon/future.hpp>
#include <tenon/team.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tenon {
namespace base {
class Job;
}

/// Parameters by name, as in a parameter file. They beat the site's and the user's files, and lose to the rest.
using Settings = std::map<std::string, std::string>;

/// This process's part of a job. Without a launcher, the job has one rank. Every call is safe from any thread or task.
class TENON_API Runtime {
public:
    /// Collective. If start-up fails on one rank, all throw the same error.
    Runtime();
    explicit Runtime(const Settings& settings);
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;

    /// Finishes the queued tasks, and is then collective. While an exception unwinds, or the process exits with a
    /// failure, it waits for no peer, and the peers learn of a failed rank. The program's other threads must have left
    /// Tenon's calls.
    ~Runtime();

    /// All ranks of the job.
    [[nodiscard]] Team& world() noexcept { return world_; }

    /// The component in use for a framework: `selected("barrier")`. Several are comma-separated. For
    /// barrier and coll it is the world team's.
    [[nodiscard]] std::string selected(std::string_view framework) const;

    /// A parameter's value, as `tenon info --get` prints it.
    [[nodiscard]] std::string parameter(std::string_view name) const;

    /// Returns when all earlier puts and atomics, of any thread, have taken effect, and sends off all batches.
    void flush();

    /// The same for one rank of the world.
    void flush(int rank);

    /// Runs the handlers that are due, and at most one task. Returns false if there was nothing to do.
    bool poll();

    /// Polls until `holds()`. After a while it sleeps, in slices of at most a millisecond.
    template <std::predicate Predicate>
    void wait_until(Predicate holds) {
        auto check = [&] { return static_cast<bool>(holds()); };
        wait_for(detail::FunctionRef<bool()>(check));
    }

    /// Threads that run tasks, the waiting caller included. With one, tasks run only inside calls that wait or poll.
    [[nodiscard]] int workers() const noexcept;

    /// Queues `function()` as a task, and returns the Future of its result. If `function` is a coroutine that returns a
    /// Future<T>, so does this, and the function's captures live until the coroutine ends.
    template <class Function, class Result = std::remove_cvref_t<std::invoke_result_t<Function&>>>
    auto spawn(Function function) {
        if constexpr (detail::is_future<Result>) {
            return spawn_coroutine<Result>(std::move(function));
        } else {
            return spawn_task<Result>(std::move(function));
        }
    }

    /// Calls `body(index)` for each index in [begin, end) on the workers, and waits. If a call throws, those that have
    /// not begun may be left out, and one exception is rethrown.
    template <std::integral Begin, std::integral End, class Body>
    void parallel_for(Begin begin, End end, Body body) {
        using Index = std::common_type_t<Begin, End>;
        if (std::cmp_greater_equal(begin, end)) return;
        const auto first = static_cast<std::size_t>(begin);
        auto run = [&](std::size_t from, std::size_t to) {
            for (std::size_t i = from; i < to; ++i) body(static_cast<Index>(first + i));
        };
        run_in_parallel(static_cast<std::size_t>(end) - first,
                        detail::FunctionRef<void(std::size_t, std::size_t)>(run));
    }

private:
    template <class Result, class Function>
    Future<Result> spawn_task(Function function) {
        auto* task = new detail::TaskState<Result, Function>(std::move(function));
        Future<Result> future{detail::StatePointer<Result>(task)};
        submit_task(*task);
        return future;
    }

    template <class Result, class Function>
    Result spawn_coroutine(Function function) {
        Future<Result> starting = spawn_task<Result>(std::ref(function));
        Result started = co_await starting;
        co_return co_await started;
    }

    void wait_for(detail::FunctionRef<bool()> holds);
    void submit_task(detail::FutureState& task);
    void run_in_parallel(std::size_t count, detail::FunctionRef<void(std::size_t, std::size_t)> run);

    std::shared_ptr<base::Job> job_;
    Team world_;
};

}  // namespace tenon
