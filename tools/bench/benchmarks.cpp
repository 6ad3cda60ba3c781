#include "tools/bench/benchmarks.hpp"

#include <tenon/error.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

namespace tenon::tools {
namespace {

using Count = std::int64_t;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

void require(bool holds) {
    if (!holds) throw Error("it gave a wrong result");
}

std::span<Count> words_of(std::vector<Count>& buffer, std::size_t bytes) {
    return std::span(buffer).first(bytes / sizeof(Count));
}

void barrier(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) bench.world.barrier();
}

void put(BenchContext& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> source = words_of(bench.input, bytes);
    for (Count i = 1; bench.is_first && i <= repeats; ++i) {
        source.back() = i;
        bench.targets.put(bench.last, 0, source);
        bench.runtime.flush(bench.last);
    }
    require(!bench.is_first || bench.targets.get(bench.last, source.size() - 1) == repeats);
}

void get(BenchContext& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> target = words_of(bench.output, bytes);
    for (Count i = 0; bench.is_first && i < repeats; ++i) {
        target.back() = -1;
        bench.constants.get(bench.last, 0, target);
        require(target.back() == std::ssize(target) - 1);
    }
}

void fetch_add(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    if (!bench.is_first) return;
    const Count start = bench.counters.get(bench.last, 0);
    for (Count i = 0; i < repeats; ++i) require(bench.counters.fetch_add(bench.last, 0, 1) == start + i);
}

void message_round_trip(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    Count expected = bench.received;
    bench.world.barrier();
    for (Count i = 0; (bench.is_first || bench.is_last) && i < repeats; ++i) {
        if (bench.is_first) bench.words.send(bench.last, i);
        ++expected;
        bench.runtime.wait_until([&] { return bench.received >= expected; });
        if (!bench.is_first) bench.words.send(0, i);
    }
}

void message_stream(BenchContext& bench, Count repeats, std::size_t bytes) {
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

void send_round_trip(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; (bench.is_first || bench.is_last) && i < repeats; ++i) {
        Count echo = -1;
        if (bench.is_first) bench.world.send(bench.last, i);
        bench.world.receive(bench.last - bench.world.rank(), echo);
        if (!bench.is_first) bench.world.send(0, echo);
        require(echo == i);
    }
}

void send_exchange(BenchContext& bench, Count repeats, std::size_t bytes) {
    const int peer = bench.last - bench.world.rank();
    const std::span<Count> sent = words_of(bench.input, bytes);
    const std::span<Count> received = words_of(bench.output, bytes);
    const Count original = sent.back();
    for (Count i = 0; (bench.is_first || bench.is_last) && i < repeats; ++i) {
        sent.back() = i;
        bench.world.send_receive(peer, sent, 0, peer, received, 0);
        require(received.back() == i);
    }
    sent.back() = original;
}

void put_column(BenchContext& bench, Count repeats, std::size_t bytes) {
    const std::span<Count> source = words_of(bench.input, bytes);
    const Layout column = Layout::strided(0, source.size(), mebibyte / bytes - 1);
    for (Count i = 1; bench.is_first && i <= repeats; ++i) {
        source.back() = i;
        bench.targets.put(bench.last, column, source);
        bench.runtime.flush(bench.last);
    }
    require(!bench.is_first || bench.targets.get(bench.last, column.extent() - 1) == repeats);
}

void barrier_async(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) bench.world.barrier_async().get();
}

void split(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) require(bench.world.split(0).size() == bench.world.size());
}

void spawn(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) require(bench.runtime.spawn([i] { return i; }).get() == i);
}

void parallel_for(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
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

void task_tree(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; i < repeats; ++i) require(fibonacci(bench.runtime, 20) == 6765);
}

// The task has begun before `get`, so it has a stack of its own. Each of its waits suspends it once.
void suspend_and_resume(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    std::atomic<bool> has_begun = false;
    Future<Count> task = bench.runtime.spawn([&] {
        has_begun = true;
        Count tests = 0;
        for (Count i = 0; i < repeats; ++i) bench.runtime.wait_until([&] { return ++tests % 2 == 0; });
        return tests;
    });
    bench.runtime.wait_until([&] { return has_begun.load(); });
    require(task.get() == 2 * repeats);
}

template <std::size_t at_once>
void call(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    std::array<Future<Count>, at_once> answers;
    for (Count done = 0; bench.is_first && done < repeats;) {
        const auto round = std::span(answers).first(std::min(at_once, static_cast<std::size_t>(repeats - done)));
        for (Count value = done; Future<Count> & answer : round) answer = bench.successor.call(bench.last, value++);
        for (Future<Count>& answer : round) require(answer.get() == ++done);
    }
    bench.world.barrier();
}

// Each of the two ranks serves the other's call while it waits for its own answer.
void call_exchange(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
    for (Count i = 0; (bench.is_first || bench.is_last) && i < repeats; ++i)
        require(bench.successor.call(bench.last - bench.world.rank(), i).get() == i + 1);
    bench.world.barrier();
}

// Submits sixteen tensors of `bytes` each, the most urgent one last.
void named_allreduce(BenchContext& bench, Count repeats, std::size_t bytes) {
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

// The puts cycle through 64 source buffers, so the registration cache has to search that many regions.
void put_from_many_buffers(BenchContext& bench, Count repeats, std::size_t /*bytes*/) {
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

}  // namespace

BenchContext::BenchContext(Runtime& its_runtime, std::size_t bytes)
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

std::vector<BenchmarkFamily> benchmark_families() {
    std::vector<BenchmarkFamily> all = {
        {{"barrier", 0, "barrier", barrier, framework::barrier_operation}},
        {{"barrier_async", 0, "barrier", barrier_async}},
        {{"put_flushed", 0, "transport", put}, {8, mebibyte}},
        {{"put_column_8KiB", 8192, "transport", put_column}},
        {{"put_64_buffers_256KiB", mebibyte / 4, "rcache", put_from_many_buffers}},
        {{"get", 0, "transport", get}, {8, mebibyte}},
        {{"fetch_add", 8, "transport", fetch_add}},
        {{"message_round_trip_8B", 8, "transport", message_round_trip}},
        {{"message_stream", 0, "transport", message_stream}, {8, 1024, 65536, mebibyte}},
        {{"send_round_trip_8B", 8, "transport", send_round_trip}},
        {{"send_exchange", 0, "transport", send_exchange}, {1024, 65536, mebibyte}},
        {{"split", 0, "transport", split}},
        {{"spawn_and_get", 0, "scheduler", spawn}},
        {{"suspend_and_resume", 0, "scheduler", suspend_and_resume}},
        {{"parallel_for_64", 0, "scheduler", parallel_for}},
        {{"task_tree_fib20", 0, "scheduler", task_tree}},
        {{"call_round_trip_8B", 8, "transport", call<1>}},
        {{"call_stream_8B", 8, "transport", call<512>}},
        {{"call_exchange_8B", 8, "scheduler", call_exchange}},
        {{"named_allreduces", 0, "pacer", named_allreduce}, {1024, mebibyte}},
    };
    for (framework::Operation operation = 0; operation < framework::barrier_operation; ++operation)
        all.push_back(
            {{framework::operation_names.at(operation), 0, "coll", nullptr, operation}, {8, 1024, 65536, mebibyte}});
    return all;
}

}  // namespace tenon::tools
