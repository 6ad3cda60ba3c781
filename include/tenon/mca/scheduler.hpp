// The C++ adapter for schedulers. scheduler.h has the contract of each method.
//
//     static int query(Host);
//     T(Host, int workers);
//     void submit(tenon_task&);
//     bool run_one(const tenon_task_filter&);
//     bool test_idle();
//     int workers();                              // optional: if there are fewer than were asked for
//     bool withdraw(tenon_task&);                 // optional
//     void stop();                                // optional
//     tenon_worker_counters counters(int worker); // optional
#pragma once

#include <tenon/mca/scheduler.h>
#include <tenon/mca/adapter.hpp>

#include <cstdint>

namespace tenon::mca {
namespace detail {

template <class T>
constexpr tenon_scheduler_table make_scheduler_table() {
    using Self = Instance<T>;
    tenon_scheduler_table table{};
    table.header = TENON_SCHEDULER_HEADER;
    table.query = Self::query;
    table.create = [](const tenon_host* host, std::int32_t* workers, void** self) {
        const tenon_status status = Self::create(host, self, *workers);
        if constexpr (requires(T& pool) { pool.workers(); }) {
            if (status == TENON_OK) Self::notify(*self, [&](T& pool) { *workers = pool.workers(); });
        }
        return status;
    };
    table.destroy = Self::destroy;
    if constexpr (!Wrapper<T> || requires { &T::submit; }) {
        table.submit = [](void* self, tenon_task* task) {
            return Self::call(self, [&](T& pool) { pool.submit(*task); });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::run_one; }) {
        table.run_one = [](void* self, const tenon_task_filter* filter) {
            return Self::call(self, [&](T& pool) { return pool.run_one(*filter) ? TENON_OK : TENON_RETRY; });
        };
    }
    if constexpr (!Wrapper<T> || requires { &T::test_idle; }) {
        table.test_idle = [](void* self) {
            return Self::call(self, [](T& pool) { return pool.test_idle() ? TENON_OK : TENON_PENDING; });
        };
    }
    if constexpr (requires(T& pool, tenon_task& task) { pool.withdraw(task); }) {
        table.withdraw = [](void* self, tenon_task* task) {
            return Self::call(self, [&](T& pool) { return pool.withdraw(*task) ? TENON_OK : TENON_DECLINED; });
        };
    }
    if constexpr (requires(T& pool) { pool.stop(); }) {
        table.stop = [](void* self) { Self::notify(self, [](T& pool) { pool.stop(); }); };
    }
    if constexpr (requires(T& pool) { pool.counters(0); }) {
        table.counters = [](void* self, std::int32_t worker, tenon_worker_counters* counts) {
            Self::notify(self, [&](T& pool) { fill_in(counts, pool.counters(worker)); });
        };
    }
    return table;
}

}  // namespace detail

template <class T>
inline constexpr tenon_scheduler_table scheduler_table = detail::make_scheduler_table<T>();

template <class T>
constexpr tenon_component scheduler(const Identity& identity) {
    return detail::describe<T>("scheduler", identity, scheduler_table<T>.header);
}

}  // namespace tenon::mca
