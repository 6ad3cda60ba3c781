#pragma once

#include <tenon/detail/function_ref.hpp>

#include <cstddef>

namespace tenon::base {

class TaskPool;

/// Calls `run(from, to)` on the workers for ranges that together are [0, count), and waits.
void run_parallel_loop(TaskPool& pool, std::size_t count, detail::FunctionRef<void(std::size_t, std::size_t)> run);

}  // namespace tenon::base
