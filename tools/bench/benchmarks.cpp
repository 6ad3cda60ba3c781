#include "tools/bench/benchmarks.hpp"

#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace tenon::tools {
namespace {

using Count = std::int64_t;

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr std::size_t largest_size = std::size_t{1} << 30;

void require(bool holds) {
    if (!holds) throw Error("it gave a wrong result");
}

std::span<Count> words_of(std::vector<Count>& buffer, std::size_t bytes) {
    return std::span(buffer).first(bytes / sizeof(Count));
}

void barrier(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) bench.world.barrier();
}

void put(Workbench& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> source = words_of(bench.input, bytes);
    for (Count i = 1; bench.is_first && i <= repeats; ++i) {
        source.back() = i;
        bench.targets.put(bench.last, 0, source);
        bench.runtime.flush(bench.last);
    }
    require(!bench.is_first || bench.targets.get(bench.last, source.size() - 1) == repeats);
}

void get(Workbench& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> target = words_of(bench.output, bytes);
    for (Count i = 0; bench.is_first && i < repeats; ++i) {
        target.back() = -1;
        bench.constants.get(bench.last, 0, target);
        require(target.back() == std::ssize(target) - 1);
    }
}

void fetch_add(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    if (!bench.is_first) return;
    const Count start = bench.counters.get(bench.last, 0);
    for (Count i = 0; i < repeats; ++i) require(bench.counters.fetch_add(bench.last, 0, 1) == start + i);
}

void message_round_trip(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    Count expected = bench.received;
    bench.world.barrier();
    for (Count i = 0; (bench.is_first || bench.is_last) && i < repeats; ++i) {
        if (bench.is_first) bench.words.send(bench.last, i);
        ++expected;
        bench.runtime.wait_until([&] { return bench.received >= expected; });
        if (!bench.is_first) bench.words.send(0, i);
    }
}

void message_stream(Workbench& bench, Count repeats, std::size_t bytes) {
    const Count before = bench.received;
    bench.world.barrier();
    if (bytes == sizeof(Count)) {
        for (Count i = 0; bench.is_first && i < repeats; ++i) bench.words.send(bench.last, i);
        bench.words.drain();
    } else {
        const std::vector<Count> block(bench.is_first ? bytes / sizeof(Count) : 0);
        for (Count i = 0; bench.is_first && i < repeats; ++i) bench.blocks.send(bench.last, block);
        bench.blocks.drain();
    }
    require(!bench.is_last || bench.received == before + repeats);
}

void put_column(Workbench& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> source = words_of(bench.input, bytes);
    const Layout column = Layout::strided(0, source.size(), mebibyte / bytes - 1);
    for (Count i = 1; bench.is_first && i <= repeats; ++i) {
        source.back() = i;
        bench.targets.put(bench.last, column, source);
        bench.runtime.flush(bench.last);
    }
    require(!bench.is_first || bench.targets.get(bench.last, column.extent() - 1) == repeats);
}

void barrier_async(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) bench.world.barrier_async().get();
}

void split(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) require(bench.world.split(0).size() == bench.world.size());
}

void spawn(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) require(bench.runtime.spawn([i] { return i; }).get() == i);
}

void parallel_for(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    constexpr std::size_t tasks = 64;
    constexpr std::size_t stride = 16;
    for (Count i = 0; i < repeats; ++i) {
        bench.runtime.parallel_for(std::size_t{0}, tasks, [&](std::size_t task) { bench.output[task * stride] = i; });
        require(bench.output[(tasks - 1) * stride] == i);
    }
}

Count fibonacci(Runtime& runtime, Count n) {
    if (n < 2) return n;
    Future<Count> first = runtime.spawn([&runtime, n] { return fibonacci(runtime, n - 1); });
    return fibonacci(runtime, n - 2) + first.get();
}

void task_tree(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) require(fibonacci(bench.runtime, 20) == 6765);
}

template <std::size_t at_once>
void call(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    std::array<Future<Count>, at_once> answers;
    for (Count done = 0; bench.is_first && done < repeats;) {
        const auto round = std::span(answers).first(std::min(at_once, static_cast<std::size_t>(repeats - done)));
        for (Count value = done; Future<Count> & answer : round) answer = bench.successor.call(bench.last, value++);
        for (Future<Count>& answer : round) require(answer.get() == ++done);
    }
    bench.world.barrier();
}

// Sixteen tensors of that size, the most urgent last.
void named_allreduce(Workbench& bench, Count repeats, std::size_t bytes) {
    constexpr int count = 16;
    std::vector<std::vector<Count>> tensors(count, std::vector<Count>(bytes / sizeof(Count)));
    for (Count i = 0; i < repeats; ++i) {
        std::vector<Future<void>> futures;
        for (int priority = count; std::vector<Count> & tensor : tensors) {
            tensor.back() = i;
            --priority;
            futures.push_back(bench.world.allreduce_async(tensor, sum, {std::to_string(priority), priority}));
        }
        for (Future<void>& future : futures) future.get();
        for (const std::vector<Count>& tensor : tensors) require(tensor.back() == i * bench.world.size());
    }
}

// Each put is from other pages than the last 63, so the cache has that many regions to choose from.
void put_from_many_buffers(Workbench& bench, Count repeats, std::size_t /*bytes*/) {
    constexpr std::size_t words = mebibyte / sizeof(Count) / 4;
    bench.many_buffers.resize(bench.is_first ? 64 * words : 0);
    for (Count i = 1; bench.is_first && i <= repeats; ++i) {
        const std::span source = std::span(bench.many_buffers).subspan(bench.next_buffer++ % 64 * words, words);
        source.back() = i;
        bench.targets.put(bench.last, 0, source);
        bench.runtime.flush(bench.last);
    }
    require(!bench.is_first || bench.targets.get(bench.last, words - 1) == repeats);
}

struct Family {
    Benchmark benchmark;
    std::vector<std::size_t> usual_sizes = {};  ///< none if its size is fixed
};

std::vector<Family> families() {
    std::vector<Family> all = {
        {{"barrier", 0, "barrier", barrier, framework::barrier_operation}},
        {{"barrier_async", 0, "barrier", barrier_async}},
        {{"put_flushed", 0, "transport", put}, {8, mebibyte}},
        {{"put_column_8KiB", 8192, "transport", put_column}},
        {{"put_64_buffers_256KiB", mebibyte / 4, "rcache", put_from_many_buffers}},
        {{"get", 0, "transport", get}, {8, mebibyte}},
        {{"fetch_add", 8, "transport", fetch_add}},
        {{"message_round_trip_8B", 8, "transport", message_round_trip}},
        {{"message_stream", 0, "transport", message_stream}, {8, 1024, 65536, mebibyte}},
        {{"split", 0, "transport", split}},
        {{"spawn_and_get", 0, "scheduler", spawn}},
        {{"parallel_for_64", 0, "scheduler", parallel_for}},
        {{"task_tree_fib20", 0, "scheduler", task_tree}},
        {{"call_round_trip_8B", 8, "transport", call<1>}},
        {{"call_stream_8B", 8, "transport", call<512>}},
        {{"named_allreduces", 0, "pacer", named_allreduce}, {1024, mebibyte}},
    };
    for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation)
        all.push_back(
            {{framework::operation_names.at(operation), 0, "coll", nullptr, operation}, {8, 1024, 65536, mebibyte}});
    return all;
}

Benchmark sized(Benchmark benchmark, std::size_t bytes) {
    benchmark.bytes = bytes;
    benchmark.name += bytes % mebibyte == 0 ? fmt::format("_{}MiB", bytes >> 20)
                      : bytes % 1024 == 0   ? fmt::format("_{}KiB", bytes >> 10)
                                            : fmt::format("_{}B", bytes);
    return benchmark;
}

std::size_t size_in(const std::string& text) {
    const auto size = static_cast<std::size_t>(params::parse_size(text).value_or(0));
    if (size != 0 && size <= largest_size && size % sizeof(Count) == 0) return size;
    throw UsageError(
        fmt::format("{} is no size for a benchmark: it must be a multiple of 8, up to 1G", utils::quote(text)));
}

std::vector<Benchmark> members_of(const Family& family, const std::string& name, const std::vector<std::size_t>& sizes,
                                  bool is_exact) {
    const std::string& stem = family.benchmark.name;
    if (family.usual_sizes.empty())
        return std::vector((is_exact ? name == stem : stem.starts_with(name)) ? 1U : 0U, family.benchmark);
    if (name.starts_with(stem + '_') && name.ends_with('B') && params::parse_size(name.substr(stem.size() + 1)))
        return {sized(family.benchmark, size_in(name.substr(stem.size() + 1)))};
    std::vector<Benchmark> members;
    for (const std::size_t size : sizes.empty() ? family.usual_sizes : sizes) {
        if (Benchmark one = sized(family.benchmark, size); is_exact ? name == stem : one.name.starts_with(name))
            members.push_back(std::move(one));
    }
    return members;
}

}  // namespace

Workbench::Workbench(Runtime& its_runtime, std::size_t bytes)
    : runtime(its_runtime),
      counters(world.allocate<Count>(1)),
      constants(world.allocate<Count>(std::max(bytes, mebibyte) / sizeof(Count))),
      targets(world.allocate<Count>(constants.size())),
      input(constants.size()),
      output(input.size()),
      words(world.mailbox<Count>([this](int /*from*/, Count /*word*/) { ++received; })),
      blocks(
          world.mailbox<std::vector<Count>>([this](int /*from*/, const std::vector<Count>& /*block*/) { ++received; })),
      successor(world.procedure<Count(Count)>([](Count value) { return value + 1; })) {
    std::iota(constants.local().begin(), constants.local().end(), 0);
    world.barrier();
}

std::vector<std::string> benchmark_names() {
    std::vector<std::string> names;
    for (const Family& family : families()) names.push_back(family.benchmark.name);
    return names;
}

std::vector<Benchmark> select_benchmarks(const std::vector<std::string>& names, const std::vector<std::size_t>& sizes,
                                         bool is_exact) {
    std::vector<Benchmark> selected;
    std::vector<std::string> unknown = names;
    for (const Family& family : families()) {
        for (const std::string& name : names.empty() ? std::vector<std::string>{""} : names) {
            for (Benchmark& one : members_of(family, name, sizes, is_exact && !names.empty())) {
                std::erase(unknown, name);
                if (std::ranges::count(selected, one.name, &Benchmark::name) == 0) selected.push_back(std::move(one));
            }
        }
    }
    if (unknown.empty()) return selected;
    throw UsageError(fmt::format("there is no benchmark {}.{} See `tenon bench --help`.", utils::quote(unknown.front()),
                                 utils::suggestion(unknown.front(), benchmark_names())));
}

std::vector<std::size_t> parse_sizes(const std::string& text) {
    std::vector<std::size_t> sizes;
    for (const std::string& part : utils::split(text, ',')) {
        const std::size_t dots = part.find("..");
        const std::size_t last = size_in(dots == std::string::npos ? part : part.substr(dots + 2));
        if (size_in(part.substr(0, dots)) > last) throw UsageError(utils::quote(part) + " ends below its start");
        for (std::size_t size = size_in(part.substr(0, dots)); size <= last; size *= 2) sizes.push_back(size);
    }
    if (sizes.empty()) throw UsageError("--sizes has no size");
    return sizes;
}

}  // namespace tenon::tools
