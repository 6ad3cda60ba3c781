#include "tools/check/transport_checks.hpp"

#include "utils/mapping.hpp"

#include <atomic>
#include <numeric>
#include <random>
#include <thread>

namespace tenon::check {
namespace {

int right_of(const Team& team) { return (team.rank() + 1) % team.size(); }

}  // namespace

std::string check_busy_target(Runtime& runtime) {
    const Team& world = runtime.world();
    const int last = world.size() - 1;
    const auto flags = world.allocate<long>(2);
    const auto data = world.allocate<int>(100'000 * static_cast<std::size_t>(world.size()));
    if (world.rank() == last) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
        while (std::atomic_ref(flags.local()[0]).load() < last) {
            if (std::chrono::steady_clock::now() > deadline) return "nothing was served while this rank was busy";
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        return flags.local()[1] == 20 * last ? "" : "a flush ended before its atomics had taken effect";
    }
    const std::vector<int> sent(100'000, world.rank() + 1);
    std::vector<int> fetched(sent.size());
    data.put(last, sent.size() * static_cast<std::size_t>(world.rank()), sent);
    data.get(last, sent.size() * static_cast<std::size_t>(world.rank()), fetched);
    bool is_right = fetched == sent;
    for (int i = 0; i < 20; ++i) is_right &= flags.fetch_add(last, 1, 1) < 20 * last;
    runtime.flush();
    flags.add(last, 0, 1);
    return is_right ? "" : "a busy rank served the wrong data";
}

std::string check_fences(Runtime& runtime) {
    const Team& world = runtime.world();
    const int right = right_of(world);
    const auto data = world.allocate<int>(70'000);
    const auto flags = world.allocate<int>(1);
    int heard = 0;
    const auto box = world.mailbox<int>([&](int /*from*/, int round) { heard = round; });
    bool is_right = true;
    for (int round = 1; round <= 24; ++round) {
        const std::size_t count = std::array{1U, 300U, 3000U, 70'000U}.at(static_cast<std::size_t>(round % 4));
        data.put(right, 0, std::vector<int>(count, -1));
        runtime.fence(right);
        for (int i = 0; i < 5; ++i) data.put(right, 0, -2);
        runtime.fence();
        data.put(right, 0, std::vector<int>(count, round));
        runtime.fence(right);
        round % 3 == 0 ? box.send(right, round) : flags.put(right, 0, round);
        runtime.wait_until([&] { return heard == round || flags.get(world.rank(), 0) == round; });
        is_right &= std::cmp_equal(std::ranges::count(data.local().first(count), round), count);
        world.barrier();
    }
    return is_right ? "" : "what followed a fence arrived before the puts that came before it";
}

std::string check_flush_of_another_thread(Runtime& runtime) {
    const Team& world = runtime.world();
    const int right = right_of(world);
    const auto data = world.allocate<long>(3000);
    const auto flags = world.allocate<long>(1);
    bool is_right = true;
    for (long round = 1; round <= 10; ++round) {
        std::jthread([&] {
            for (std::size_t i = 0; i < 1000; ++i) data.put(right, i, round);
            data.put(right, 1000, std::vector<long>(2000, round));
        }).join();
        round % 2 == 0 ? runtime.flush() : runtime.flush(right);
        flags.put((world.rank() + world.size() - 1) % world.size(), 0, round);
        flags.wait_until(0, [&](long seen) { return seen == round; });
        std::vector<long> seen(data.size());
        data.get((right + 1) % world.size(), 0, seen);
        is_right &= std::ranges::count(seen, round) == std::ssize(seen);
        world.barrier();
    }
    return is_right ? "" : "a third rank did not see puts that had been flushed";
}

std::string check_random_accesses(Runtime& runtime) {
    const Team& world = runtime.world();
    const int right = right_of(world);
    std::mt19937 random(static_cast<unsigned>(world.rank()));
    std::vector<std::uint32_t> model(60'000);
    const auto cells = world.allocate<std::uint32_t>(model.size());
    for (int step = 0; step < 300; ++step) {
        const std::size_t count = 1 + random() % (std::size_t{1} << random() % 16);
        const std::size_t start = random() % (model.size() - count);
        const auto value = static_cast<std::uint32_t>(random());
        const std::span part = std::span(model).subspan(start, count);
        std::vector<std::uint32_t> seen(count);
        switch (random() % 4) {
            case 0:
                std::iota(part.begin(), part.end(), value);
                cells.put(right, start, part);
                break;
            case 1:
                part[0] ^= value;
                cells.bit_xor(right, start, value);
                break;
            case 2:
                if (cells.fetch_add(right, start, value) == std::exchange(part[0], part[0] + value)) break;
                return "the fetch_add of step " + std::to_string(step) + " found a wrong value";
            default:
                cells.get(right, start, seen);
                if (!std::ranges::equal(seen, part))
                    return "the get of step " + std::to_string(step) + " found wrong values";
        }
    }
    return {};
}

std::string check_shared_counter(Runtime& runtime) {
    const Team& world = runtime.world();
    const auto counter = world.allocate<long>(1);
    constexpr long rounds = 200;
    for (long round = 0; round < rounds; ++round) {
        for (int i = 0; i < 50; ++i) counter.add(0, 0, 1);
        counter.fetch_add(0, 0, 50);
    }
    long expected = 100 * rounds * world.size();
    for (Future<void> others = world.barrier_async(); !others.ready(); ++expected) {
        if (world.rank() == 0) counter.add(0, 0, 1);  // the owner's CPU competes with the remote atomics
    }
    if (world.rank() != 0 || counter.get(0, 0) == expected) return {};
    return "the counter ended at " + std::to_string(counter.get(0, 0)) + ", and not " + std::to_string(expected);
}

std::string check_memory_that_is_mapped_anew(const Team& team) {
    const utils::Mapping pages(100'000 * static_cast<std::size_t>(team.size()), MAP_PRIVATE | MAP_ANONYMOUS);
    const std::span buffer(reinterpret_cast<char*>(pages.data()), pages.size());
    bool is_right = true;
    for (char last = 0; const char letter : {'a', 'a', 'b', 'b', 'c', 'c'}) {
        if (std::exchange(last, letter) != letter) {
            is_right &= ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == pages.data();
            std::ranges::fill(buffer, letter);
            if (letter == 'c') ::mprotect(pages.data(), pages.size(), PROT_READ);
        }
        const auto cells = team.allocate<char>(buffer.size());
        cells.put(right_of(team), 0, buffer);
        team.barrier();
        const std::string expected(buffer.size(), letter);
        std::string exchanged(buffer.size(), ' ');
        team.alltoall(std::span<const char>(buffer), std::span(exchanged));
        is_right &= std::string_view(cells.local().data(), cells.size()) == expected && exchanged == expected;
    }
    return is_right ? "" : "a buffer that had been mapped anew sent its old data";
}

}  // namespace tenon::check
