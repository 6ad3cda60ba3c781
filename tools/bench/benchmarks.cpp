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

void allreduce(Workbench& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> input = words_of(bench.input, bytes);
    const std::span<Count> output = words_of(bench.output, bytes);
    for (Count i = 0; i < repeats; ++i) {
        input.back() = i;
        bench.world.allreduce(input, output, sum);
        require(output.back() == i * bench.world.size());
    }
}

void broadcast(Workbench& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> data = words_of(bench.output, bytes);
    for (Count i = 0; i < repeats; ++i) {
        data.back() = bench.is_first ? i : -1;
        bench.world.broadcast(data, 0);
        require(data.back() == i);
    }
}

// `bytes` is what each rank sends in all.
void alltoall(Workbench& bench, Count repeats, std::size_t bytes) {
    const auto ranks = static_cast<std::size_t>(bench.world.size());
    const std::size_t block = std::max<std::size_t>(1, bytes / sizeof(Count) / ranks);
    const std::span<Count> input = words_of(bench.input, block * ranks * sizeof(Count));
    const std::span<Count> output = words_of(bench.output, input.size_bytes());
    for (Count i = 0; i < repeats; ++i) {
        for (std::size_t rank = 0; rank < ranks; ++rank) input[rank * block] = i + bench.world.rank();
        bench.world.alltoall(input, output);
        require(output[(ranks - 1) * block] == i + bench.last);
    }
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

constexpr std::array benchmarks = {
    Benchmark{"barrier", 0, barrier},
    Benchmark{"put_flushed_8B", 8, put},
    Benchmark{"put_flushed_1MiB", mebibyte, put},
    Benchmark{"get_8B", 8, get},
    Benchmark{"get_1MiB", mebibyte, get},
    Benchmark{"fetch_add", 8, fetch_add},
    Benchmark{"message_round_trip_8B", 8, message_round_trip},
    Benchmark{"message_stream_8B", 8, message_stream},
    Benchmark{"message_stream_1KiB", 1024, message_stream},
    Benchmark{"message_stream_64KiB", 65536, message_stream},
    Benchmark{"message_stream_1MiB", mebibyte, message_stream},
    Benchmark{"allreduce_8B", 8, allreduce},
    Benchmark{"allreduce_64KiB", 65536, allreduce},
    Benchmark{"broadcast_1MiB", mebibyte, broadcast},
    Benchmark{"alltoall_1MiB", mebibyte, alltoall},
    Benchmark{"spawn_and_get", 0, spawn},
    Benchmark{"parallel_for_64", 0, parallel_for},
};

}  // namespace

Workbench::Workbench(Runtime& its_runtime)
    : runtime(its_runtime),
      counters(world.allocate<Count>(1)),
      constants(world.allocate<Count>(most_words)),
      targets(world.allocate<Count>(most_words)),
      input(std::max(most_words, static_cast<std::size_t>(world.size()))),
      output(input.size()),
      words(world.mailbox<Count>([this](int /*from*/, Count /*word*/) { ++received; })),
      blocks(world.mailbox<std::vector<Count>>(
          [this](int /*from*/, const std::vector<Count>& /*block*/) { ++received; })) {
    std::iota(constants.local().begin(), constants.local().end(), 0);
    world.barrier();
}

std::span<const Benchmark> all_benchmarks() { return benchmarks; }

}  // namespace tenon::tools
