#pragma once

#include "framework/team/operation.hpp"

#include <tenon/runtime.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::tools {

/// The buffers, mailboxes and procedure that the benchmarks share. One-sided operations and messages go from the first
/// rank to the last.
struct BenchContext {
    /// `bytes` is the most that a benchmark moves at once.
    BenchContext(Runtime& its_runtime, std::size_t bytes);

    Runtime& runtime;
    Team& world = runtime.world();
    const bool is_first = world.rank() == 0;
    const bool is_last = world.rank() == world.size() - 1;
    const int last = world.size() - 1;
    Symmetric<std::int64_t> counters;
    Symmetric<std::int64_t> constants;  ///< element i is i
    Symmetric<std::int64_t> targets;
    std::vector<std::int64_t> input;
    std::vector<std::int64_t> output;
    std::vector<std::int64_t> many_buffers;
    std::size_t next_buffer = 0;
    std::int64_t received = 0;
    Mailbox<std::int64_t> words;
    Mailbox<std::vector<std::int64_t>> blocks;
    Procedure<std::int64_t(std::int64_t)> successor;
};

struct Benchmark {
    std::string name;
    std::size_t bytes;
    std::string_view framework;  ///< the highest framework whose components it times

    /// Collective. Performs the operation `repeats` times, and throws if a result is wrong. It is null if a
    /// CollectiveLoop runs the benchmark.
    void (*run)(BenchContext& bench, std::int64_t repeats, std::size_t bytes);
    std::optional<framework::Operation> operation = {};
};

/// A benchmark, and the sizes at which it runs by default.
struct BenchmarkFamily {
    Benchmark benchmark;
    std::vector<std::size_t> usual_sizes = {};  ///< none if its size is fixed
};

std::vector<BenchmarkFamily> benchmark_families();

}  // namespace tenon::tools
