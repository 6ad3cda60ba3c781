#pragma once

#include <tenon/detail/function_ref.hpp>
#include <tenon/detail/task_state.hpp>
#include <tenon/error.hpp>
#include <tenon/export.hpp>
#include <tenon/future.hpp>
#include <tenon/gathering.hpp>
#include <tenon/team.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon {
namespace base {
class Job;
}

/// Parameters by name, as in a parameter file. They override the site's and the user's files, and every other source
/// overrides them.
using Settings = std::map<std::string, std::string>;

/// What one worker has done since the Runtime began.
struct WorkerCounters {
    std::uint64_t run = 0;     ///< tasks, remote calls, shares of a parallel loop and resumed coroutines
    std::uint64_t stolen = 0;  ///< of those, from another worker's queue
    std::uint64_t slept = 0;   ///< times that it has gone to sleep for lack of tasks
};

/// What the transports' registration caches have done since the Runtime began.
struct RegistrationCounters {
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
    std::uint64_t evictions = 0;      ///< registrations dropped to make room
    std::uint64_t invalidations = 0;  ///< and those dropped because their memory has changed
};

/// This process's part of a job. Without a launcher, the job has one rank. Every call is safe from any thread or task.
class TENON_API Runtime {
public:
    /// Collective. If start-up fails on one rank, all throw the same error.
    Runtime();
    explicit Runtime(const Settings& settings);

    /// Starts a job of the processes in `gathering`, without contacting a launcher.
    Runtime(const Gathering& gathering, const Settings& settings);
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;

    /// Shuts down: ends the worker threads, waits for the replies to this rank's remote calls, and is then collective.
    /// The program's other threads must have left Tenon's calls.
    ///
    /// While an exception unwinds, or the process exits with a failure, the destructor waits for no peer, and the peers
    /// see a failed rank. If all other ranks are only waiting, perhaps for this one, it returns and the shutdown
    /// continues in the background, so that `return 1` in main ends the job.
    ~Runtime();

    /// Ends this process at once with `status`, or with 1 if that would read as success, and fails the job. The user
    /// gets `message`. It flushes the standard streams, and runs no destructor.
    [[noreturn]] void abort(int status, std::string_view message) noexcept;

    /// All ranks of the job.
    [[nodiscard]] Team& world() noexcept { return world_; }

    /// Makes a team of the processes in `gathering`, in the same order. Collective among those processes alone, which
    /// must all be ranks of this Runtime.
    [[nodiscard]] Team team_of(const Gathering& gathering);

    /// The component in use for a framework: `selected("barrier")`. Several are comma-separated. For
    /// barrier and coll it is the world team's.
    [[nodiscard]] std::string selected(std::string_view framework) const;

    /// A parameter's value, as `tenon info --get` prints it.
    [[nodiscard]] std::string parameter(std::string_view name) const;

    /// Returns when all earlier puts and atomics, of any thread, have taken effect, and all started gets have their
    /// data. It also sends all aggregated messages.
    void flush();

    /// The same for one rank of the world.
    void flush(int rank);

    /// Orders operations at each target: puts, atomics and messages issued after the fence take effect after the puts
    /// and atomics issued before it. It costs less than a flush.
    void fence();
    void fence(int rank);

    /// Tells the registration caches that these addresses have been mapped to other pages. Only shmat with SHM_REMAP
    /// and madvise with MADV_GUARD_INSTALL need it.
    void invalidate_registrations(const void* address, std::size_t size);

    [[nodiscard]] RegistrationCounters registration_counters() const;

    /// Runs the handlers that are due, and lets one other task run. Returns false if there was nothing to do.
    bool poll();

    /// Polls until `holds()`. After a while it sleeps, in slices of at most a millisecond.
    template <std::predicate Predicate>
    void wait_until(Predicate holds) {
        auto check = [&] { return static_cast<bool>(holds()); };
        wait_for(detail::FunctionRef<bool()>(check));
    }

    /// The number of threads that run tasks, including the waiting caller. With one, tasks run only inside calls that
    /// wait or poll.
    [[nodiscard]] int workers() const noexcept;

    /// One entry for each worker. The first stands for all of the program's own threads.
    [[nodiscard]] std::vector<WorkerCounters> worker_counters() const;

    /// Returns when no task is queued or running, and the workers' threads have ended. The next task starts them again.
    /// A task cannot call it.
    void retire_workers();

    /// Drops the tasks that have not begun, whose futures then throw Cancelled, and returns their number. It does not
    /// wait for running tasks. Coroutines, finalisers and other ranks' calls are not cancelled.
    std::size_t cancel_tasks();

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

    /// Submits a job of tasks: queues each function in the range `tasks`, and returns the Future of `finaliser()`. The
    /// finaliser runs exactly once, on the thread that ends the last task, even if tasks have thrown; for an empty job
    /// it runs in this call. The future gets the first exception, and any others are reported on standard error.
    template <class Tasks, class Finaliser = void (*)(),
              class Result = std::remove_cvref_t<std::invoke_result_t<Finaliser&>>>
    Future<Result> submit(Tasks tasks, Finaliser finaliser = [] {}) {
        using Function = std::remove_cvref_t<decltype(*std::begin(tasks))>;
        static_assert(!detail::is_future<Result> && !detail::is_future<std::invoke_result_t<Function&>>,
                      "a job does not wait for coroutines: use spawn and when_all");
        std::vector<Function> functions;
        if constexpr (std::is_same_v<Tasks, std::vector<Function>>) {
            functions = std::move(tasks);
        } else {
            for (auto&& task : tasks) functions.push_back(task);
        }
        auto erased = std::make_unique<detail::JobTasksOf<Function>>(std::move(functions));
        auto* job = new detail::TaskState<Result, Finaliser>(std::move(finaliser));
        Future<Result> future{detail::StatePointer<Result>(job)};
        submit_job(std::move(erased), *job);
        return future;
    }

    /// Calls `body(index)` for each index in [begin, end) on the workers, and waits. If a call throws, those that have
    /// not begun may be left out; one exception is rethrown, and any others are reported on standard error.
    template <std::integral Begin, std::integral End, class Body>
    void parallel_for(Begin begin, End end, Body body) {
        using Index = std::common_type_t<Begin, End>;
        static_assert(!detail::is_future<std::invoke_result_t<Body&, Index>>,
                      "a loop does not wait for coroutines: use spawn and when_all");
        if (!has_indices(begin, end)) return;
        const auto first = static_cast<std::size_t>(begin);
        auto run = [&](std::size_t from, std::size_t to) {
            for (std::size_t i = from; i < to; ++i) body(static_cast<Index>(first + i));
        };
        run_in_parallel(static_cast<std::size_t>(end) - first,
                        detail::FunctionRef<void(std::size_t, std::size_t)>(run));
    }

    /// Combines `initial` and each `body(index)` with `operation`, in that order. The operation must be associative.
    /// The grouping depends only on the range, so the result has the same bits with any scheduler and number of
    /// workers.
    template <std::integral Begin, std::integral End, class T, class Body, class Operation>
    [[nodiscard]] T parallel_reduce(Begin begin, End end, T initial, Body body, Operation operation) {
        if (!has_indices(begin, end)) return initial;
        const auto first = static_cast<std::size_t>(begin);
        const std::size_t count = static_cast<std::size_t>(end) - first;
        const auto at = [&](std::size_t i) -> T {
            return body(static_cast<std::common_type_t<Begin, End>>(first + i));
        };
        std::vector<std::optional<T>> parts(std::min(count, most_parts));
        const auto start_of = [&](std::size_t part) {
            return part * (count / parts.size()) + std::min(part, count % parts.size());
        };
        parallel_for(std::size_t{0}, parts.size(), [&](std::size_t part) {
            const std::size_t from = start_of(part);
            const std::size_t to = start_of(part + 1);
            T so_far = at(from);
            for (std::size_t i = from + 1; i < to; ++i) so_far = operation(std::move(so_far), at(i));
            parts[part].emplace(std::move(so_far));
        });
        for (std::optional<T>& part : parts) initial = operation(std::move(initial), std::move(part).value());
        return initial;
    }

private:
    friend class detail::Binding;

    static constexpr std::size_t most_parts = 1024;

    template <class Begin, class End>
    static bool has_indices(Begin begin, End end) {
        if (std::cmp_greater_equal(begin, end)) return false;
        if (std::in_range<std::common_type_t<Begin, End>>(begin)) return true;
        throw UsageError("a loop begins below zero, and its end makes its index unsigned. Give both a signed type");
    }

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
    void submit_job(std::unique_ptr<detail::JobTasks> tasks, detail::FutureState& finaliser);
    void run_in_parallel(std::size_t count, detail::FunctionRef<void(std::size_t, std::size_t)> run);

    std::shared_ptr<base::Job> job_;
    Team world_;
};

}  // namespace tenon
