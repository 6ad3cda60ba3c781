#include "test/api/job_test.hpp"

#include <numeric>
#include <random>

namespace tenon::test {
namespace {

using Layouts = JobTest;
using Indices = std::vector<std::size_t>;
using testing::ElementsAre;

Indices indices_of(const Layout& layout) {
    Indices indices;
    layout.for_each_run([&](std::size_t offset, std::size_t length) {
        for (std::size_t i = 0; i < length; ++i) indices.push_back(offset + i);
    });
    return indices;
}

TEST_F(Layouts, ListTheirElementsInOrder) {
    EXPECT_THAT(indices_of(Layout::strided(1, 3, 10, 2)), ElementsAre(1, 2, 11, 12, 21, 22));
    EXPECT_THAT(indices_of(Layout::strided(0, 2, 3).repeated(2, 100)), ElementsAre(0, 3, 100, 103));
    EXPECT_THAT(indices_of(Layout::of_runs({{7, 2}, {3, 0}, {1, 1}})), ElementsAre(7, 8, 1));
    EXPECT_EQ(Layout::indexed({9, 2}).extent(), 10U);
    EXPECT_EQ(Layout::strided(5, 0, 10).extent(), 0U);
    EXPECT_TRUE(Layout::indexed({2, 2, 9}).repeated(2, 7).is_monotonic());
    EXPECT_FALSE(Layout::indexed({2, 2, 9}).repeated(2, 6).is_monotonic());
    EXPECT_FALSE(Layout::indexed({9, 2}).is_monotonic());
}

TEST_F(Layouts, PutsAndGetsMatchAnElementByElementCopy) {
    constexpr std::size_t room = 4000;
    const auto cells = world.allocate<long>(room);
    std::mt19937 random(1);  // all ranks draw alike
    const auto draw_layout = [&](std::size_t rows, std::size_t columns) {
        Indices indices(rows * columns);
        for (std::size_t& index : indices) index = random() % room;
        switch (random() % 5) {
            case 0: return Layout::contiguous(random() % 100, indices.size());
            case 1: return Layout::strided(random() % 100, rows, random() % 400, columns);
            case 2: return Layout::strided(random() % 100, columns, random() % 9).repeated(rows, random() % 400);
            case 3: std::ranges::sort(indices); [[fallthrough]];
            default: return Layout::indexed(indices);
        }
    };
    const auto values_of = [](int owner) {
        std::vector<long> values(room);
        std::iota(values.begin(), values.end(), owner * 10'000L);
        return values;
    };
    for (int trial = 0; trial < 40; ++trial) {
        const std::size_t rows = random() % 9;
        const std::size_t columns = random() % 6;
        const Layout there = draw_layout(rows, columns);
        const Layout here = draw_layout(rows, columns);
        const Indices to = indices_of(there);
        const Indices from = indices_of(here);
        std::vector<long> expected(cells.local().begin(), cells.local().end());
        for (std::size_t i = 0; i < to.size(); ++i) expected[to[i]] = values_of(left)[from[i]];
        world.barrier();
        cells.put(right, there, values_of(rank), here);
        world.barrier();
        EXPECT_TRUE(std::ranges::equal(cells.local(), expected)) << trial;

        std::vector<long> packed(from.size());
        cells.get(right, here, packed);
        for (std::size_t i = 0; i < from.size(); ++i) EXPECT_EQ(packed[i], cells.get(right, from[i])) << trial;
    }
}

TEST_F(Layouts, OneThatDoesNotFitIsRefusedBeforeAnythingMoves) {
    const auto cells = world.allocate<int>(10);
    const std::vector<int> values(3, 1);
    const auto error_of = [&](const Layout& there, const Layout& here) {
        return thrown_by<UsageError>([&] { cells.put(right, there, values, here); });
    };
    EXPECT_THAT(error_of(Layout::strided(0, 3, 5), Layout::contiguous(0, 3)),
                says("reaches index 10", "has 10 elements"));
    EXPECT_THAT(error_of(Layout::strided(0, 2, 5), Layout::contiguous(0, 3)), says("has 2 elements", "has 3"));
    EXPECT_THAT(error_of(Layout::strided(0, 2, 5), Layout::indexed({0, 3})), says("reaches index 3"));
    EXPECT_THAT(thrown_by<UsageError>([] { Layout::strided(9, 3, static_cast<std::size_t>(-2)); }), says("negative"));
    world.barrier();
    EXPECT_THAT(cells.local(), testing::Each(0));
}

}  // namespace
}  // namespace tenon::test
