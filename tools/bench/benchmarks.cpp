#include "tools/bench/benchmarks.hpp"

#include <tenon/error.hpp>

#include <algorithm>
#include <array>
#include <numeric>

namespace tenon::tools {
namespace {

using Count = std::int64_t;

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr std::size_t most_words = mebibyte / sizeof(Count);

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
    const Layout column = Layout::strided(0, source.size(), most_words / source.size() - 1);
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

}  // namespace

Workbench::Workbench(Runtime& its_runtime)
    : runtime(its_runtime),
      counters(world.allocate<Count>(1)),
      constants(world.allocate<Count>(most_words)),
      targets(world.allocate<Count>(most_words)),
      input(most_words),
      output(input.size()),
      words(world.mailbox<Count>([this](int /*from*/, Count /*word*/) { ++received; })),
      blocks(
          world.mailbox<std::vector<Count>>([this](int /*from*/, const std::vector<Count>& /*block*/) { ++received; })),
      successor(world.procedure<Count(Count)>([](Count value) { return value + 1; })) {
    std::iota(constants.local().begin(), constants.local().end(), 0);
    world.barrier();
}

std::vector<Benchmark> all_benchmarks() {
    std::vector<Benchmark> benchmarks = {
        {"barrier", 0, barrier, framework::barrier_operation},
        {"barrier_async", 0, barrier_async},
        {"put_flushed_8B", 8, put},
        {"put_flushed_1MiB", mebibyte, put},
        {"put_column_8KiB", 8192, put_column},
        {"get_8B", 8, get},
        {"get_1MiB", mebibyte, get},
        {"fetch_add", 8, fetch_add},
        {"message_round_trip_8B", 8, message_round_trip},
        {"message_stream_8B", 8, message_stream},
        {"message_stream_1KiB", 1024, message_stream},
        {"message_stream_64KiB", 65536, message_stream},
        {"message_stream_1MiB", mebibyte, message_stream},
        {"split", 0, split},
        {"spawn_and_get", 0, spawn},
        {"parallel_for_64", 0, parallel_for},
        {"task_tree_fib20", 0, task_tree},
        {"call_round_trip_8B", 8, call<1>},
        {"call_stream_8B", 8, call<512>},
    };
    constexpr std::array<std::pair<const char*, std::size_t>, 4> sizes = {
        {{"_8B", 8}, {"_1KiB", 1024}, {"_64KiB", 65536}, {"_1MiB", mebibyte}}};
    for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation) {
        for (const auto& [suffix, bytes] : sizes) {
            benchmarks.push_back(
                {std::string(framework::operation_names.at(operation)) + suffix, bytes, nullptr, operation});
        }
    }
    return benchmarks;
}

}  // namespace tenon::tools
