// The conformance cases of pacer components. They hold a pacer to its contract, and leave the order to its policy.
#include "tools/check/cases/random_tensors.hpp"
#include "tools/check/job_checks.hpp"
#include "utils/mapping.hpp"

#include <malloc.h>

namespace tenon::check::bare {
namespace {

using namespace std::chrono_literals;

void send_each_size(Standalone& standalone, std::uint64_t chunk_size) {
    Scope scope = standalone.scope;
    scope.limits.push_back(chunk_size != 0 ? chunk_size
                                           : standalone.configuration.parameters()["pacer_chunk_size"].size());
    scope.limits.push_back(3 * scope.limits.back());
    const std::uint64_t most_chunks = scope.by_depth(64U, chunk_size == 0 ? 70'000U : 300U, 1'100'000U);
    for (std::size_t index = 0; const std::uint64_t element_size : element_sizes) {
        BarePacer pacer(standalone, {.chunk_size = chunk_size});
        for (const std::uint64_t count : scope.counts_up_to(std::uint64_t{1} << 40, element_size)) {
            scope.trying(fmt::format("a tensor of {} elements of {} bytes{}", count, element_size,
                                     chunk_size == 0 ? "" : fmt::format(", with pacer_chunk_size {}", chunk_size)));
            pacer.add({count, element_size, kind_for(index, count % 2 == 0 ? 0 : 7)});
            if (pacer.drain() <= most_chunks) continue;
            if (chunk_size == 0) scope.not_covered(fmt::format("tensors of many more than {} chunks", most_chunks));
            break;
        }
        ++index;
    }
}

/// The values of pacer_chunk_size to try: the job's own, and the ends and middle of its range.
std::vector<std::uint64_t> chunk_sizes(const Scope& scope) {
    if (scope.depth == Depth::quick) return {0, 1001};
    return {0, 1, 1001, 1 << 20, std::uint64_t{1} << 32, std::uint64_t{1} << 40};
}

void hand_out_every_byte(Standalone& standalone) {
    for (const std::uint64_t chunk_size : chunk_sizes(standalone.scope)) send_each_size(standalone, chunk_size);
}

void mix_tensors(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    for (const std::uint64_t chunk_size : chunk_sizes(scope)) {
        for (const bool has_gaps : {false, true}) {
            RandomTensors feed(standalone, {.chunk_size = chunk_size}, has_gaps ? 2 : 1);
            scope.trying(fmt::format("random tensors{}{}", has_gaps ? " whose ids have gaps and pass 2^32" : "",
                                     chunk_size == 0 ? "" : fmt::format(", with pacer_chunk_size {}", chunk_size)));
            feed.has_gaps = has_gaps;
            feed.run(TimeBudget(scope, chunk_size == 0 ? 1000ms : 300ms));
        }
    }
}

// Three tensors wait together, and the middle one is of another kind, or not.
void fuse_one_kind(Standalone& standalone) {
    BarePacer pacer(standalone, {});
    const std::uint64_t largest = handy_size(standalone, {});
    for (const std::uint64_t count : standalone.scope.counts_up_to(largest, 4)) {
        standalone.scope.trying(fmt::format("tensors of {} elements of 4 bytes, next to small ones", count));
        for (std::uint64_t pair = 0; pair < 64; pair += standalone.scope.by_depth(7U, 1U, 1U)) {
            pacer.add({count, 4, kind_for(0, pair / 8)});
            pacer.add({pair % 2 == 0 ? count : 1, 4, kind_for(0, pair % 8)});
            pacer.add({2, 4, kind_for(0, pair / 8)});
            pacer.drain();
        }
    }
}

void hold_many_tensors(Standalone& standalone) {
    const Scope& scope = standalone.scope;
    for (const int way : {0, 1, 2}) {
        BarePacer pacer(standalone, {});
        const TimeBudget budget(scope, 3s);
        std::size_t most = 0;
        for (const std::size_t count : Scope{}.counts_up_to(scope.by_depth(1U << 10, 1U << 16, 1U << 20))) {
            if (count > 300 && budget.is_spent()) break;
            scope.trying(fmt::format("{} tensors at once, {}", count,
                                     way == 0   ? "of one kind"
                                     : way == 1 ? "each of its own priority and kind"
                                                : "while no chunk completes"));
            for (std::size_t index = 0; index < count; ++index) {
                const std::size_t own = way == 1 ? index : 0;
                pacer.add({1, 4, way == 2 ? 0 : own + 1, static_cast<std::int32_t>(own * 7919 % count)});
                if (way == 2) pacer.take_chunks();
            }
            pacer.drain();
            most = count;
        }
        scope.not_covered(fmt::format("more than {} tensors at once", most));
    }
}

void serve_any_team(Standalone& standalone) {
    bool has_served = false;
    for (const auto& [ranks, nodes] : {std::pair(1, 1), {2, 2}, {3, 1}, {7, 3}, {64, 1}, {96, 96}, {4096, 64}}) {
        const std::string team = fmt::format("a team of {} ranks on {} nodes", ranks, nodes);
        try {
            standalone.scope.trying(team);
            RandomTensors feed(standalone, {{.ranks = ranks, .nodes = nodes, .is_oversubscribed = ranks % 3 == 0}});
            standalone.scope.trying("random tensors for " + team);
            feed.run(TimeBudget(standalone.scope, 150ms));
            has_served = true;
        } catch (const Skipped& skipped) {
            standalone.scope.not_covered(team + ": " + skipped.what());
        }
    }
    if (!has_served) throw Skipped("it declines every team");
}

void copy_the_tensor(Standalone& standalone) {
    const utils::Mapping page(utils::round_up(std::size_t{70'000}, utils::page_size()), MAP_PRIVATE | MAP_ANONYMOUS);
    RandomTensors feed(standalone, {});
    feed.pacer.tensor_page = {page.data(), page.size()};
    for (const std::size_t length : Scope{}.counts_up_to(65536)) {
        standalone.scope.trying(fmt::format("names of {} characters, which are freed after add", length));
        for (const char last : {'b', 'a', '\xe9'}) feed.pacer.add({1000, 4, 1, 0, std::string(length - 1, '%') + last});
        feed.pacer.drain();
    }
    standalone.scope.trying("random tensors that are freed after add");
    feed.run(TimeBudget(standalone.scope, 300ms));
}

void keep_pacers_apart(Standalone& standalone) {
    RandomTensors first(standalone, {});
    for (unsigned round = 0; round < 3; ++round) {
        RandomTensors second(standalone, {.chunk_size = 4096}, 2 + round);
        standalone.scope.trying("the pacers of two teams in turn");
        for (int step = 0; step < standalone.scope.by_depth(100, 2000, 20'000); ++step) {
            first.step();
            first.pacer.add({1});
            first.pacer.take_chunk();
            second.step();
            first.pacer.check_pieces();
            if (step % 50 == 0) first.pacer.drain();
        }
    }
    first.pacer.drain();

    const TimeBudget budget(standalone.scope, 500ms);
    std::array feeds = {RandomTensors(standalone, {}, 5), RandomTensors(standalone, {}, 6)};
    standalone.scope.trying("the pacers of two teams, each on its own thread");
    on_new_threads(2, [&](int thread) { feeds.at(static_cast<std::size_t>(thread)).run(budget); });
}

void change_threads(Standalone& standalone) {
    RandomTensors feed(standalone, {});
    standalone.scope.trying("calls from changing threads");
    const TimeBudget budget(standalone.scope, 1s);
    for (int round = 0; round < 10 || !budget.is_spent(); ++round) {
        feed.step();
        feed.pacer.add({1});
        std::thread([&] {
            feed.step();
            if (round % 2 == 0) feed.pacer.drain();  // so that the next chunk is not held back
            feed.pacer.add({1});
            feed.pacer.take_chunk();
        }).join();
        feed.pacer.check_pieces();
    }
}

// A call may sleep now and then through no fault of its own, as for a page of its code.
void never_wait(Standalone& standalone) {
    if (standalone.component.wraps()) throw Skipped("a wrapper may be meant to delay calls");
    RandomTensors feed(standalone, {});
    standalone.scope.trying("random tensors");
    int sleeps = 0;
    feed.pacer.around_calls = [&](const std::function<void()>& call) {
        const long before = times_asleep();
        const Clock::time_point start = Clock::now();
        call();
        if (Clock::now() - start > 20us && times_asleep() != before) ++sleeps;
        expect(sleeps < 20, "{} calls of add and next have slept", sleeps);
    };
    for (int step = 0; step < standalone.scope.by_depth(600, 10'000, 10'000); ++step) feed.step();
}

/// It is 0 if the allocator does not say.
long heap_in_use() {
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = ::mallinfo2();
    return static_cast<long>(heap.uordblks + heap.hblkhd);
#else
    return 0;
#endif
}

void free_the_tensors(Standalone& standalone) {
    if (standalone.component.wraps()) throw Skipped("a wrapper may be meant to keep a record");
    if (standalone.scope.depth == Depth::quick) throw Skipped("it needs more tensors than --quick allows");
    if (heap_in_use() == 0) throw Skipped("the allocator does not say how much is in use");
    constexpr long each = 50;
    constexpr long rounds = 12'000;
    // The first quarter of the rounds lets the pacer's pools and tables reach their size.
    const auto expect_no_growth = [&](const char* when, const std::function<void()>& round) {
        for (long count = 0; count < rounds / 3; ++count) round();
        const long before = heap_in_use();
        for (long count = 0; count < rounds; ++count) round();
        const long growth = (heap_in_use() - before) / (each * rounds);
        expect(growth < 4, "it kept {} bytes for each tensor {}", growth, when);
    };
    const auto fill = [](BarePacer& pacer) {
        for (std::int32_t index = 0; index < each; ++index) pacer.add({1, 4, index < 20 ? 1U : 0U, index % 3});
    };
    BarePacer lasting(standalone, {});
    expect_no_growth("that it had handed out", [&] {
        fill(lasting);
        lasting.drain();
    });
    expect_no_growth("that it held at destroy", [&] {
        BarePacer pacer(standalone, {});
        fill(pacer);
    });
}

std::string pace_a_job(InJob& job) {
    job.require_use();
    return check_named_collectives(job.runtime.world());
}

}  // namespace
}  // namespace tenon::check::bare

namespace tenon::check {

Cases pacer_cases() {
    using namespace bare;
    const char* const clause =
        "pacer.h, next: hands out every byte once, in whole elements, fuses only tensors of one kind, and never "
        "returns TENON_RETRY while it has tensors and the load is empty";
    return {
        {"hands_out_every_byte", clause, in_simulated_job<hand_out_every_byte>},
        {"fuses_one_kind", "pacer.h, kind: only tensors of the same kind, which is not 0, may share a chunk",
         in_simulated_job<fuse_one_kind>},
        {"mixed_tensors", clause, in_simulated_job<mix_tensors>},
        {"many_tensors", clause, in_simulated_job<hold_many_tensors>},
        {"any_team", clause, in_simulated_job<serve_any_team>},
        {"copies_the_tensor", "pacer.h, add: the tensor and its name are valid only in this call",
         in_simulated_job<copy_the_tensor>},
        {"two_pacers",
         "pacer.h, create and next: each team has its own pacer, whose pieces stay valid until its next call",
         in_simulated_job<keep_pacers_apart>},
        {"changing_threads", "pacer.h: the host calls from one thread at a time, and not always the same one",
         in_simulated_job<change_threads>},
        {"never_waits", "pacer.h: no entry may wait", in_simulated_job<never_wait>},
        {"forgets_tensors", "pacer.h, next and destroy: a pacer forgets a tensor with its last byte, or when destroyed",
         in_simulated_job<free_the_tensors>},
        {"named_collectives", clause, pace_a_job},
    };
}

}  // namespace tenon::check
