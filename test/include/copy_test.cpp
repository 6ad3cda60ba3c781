#define TENON_COPY_MAY_CRAWL 1  // on every CPU
#include <tenon/mca/copy.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

namespace tenon::mca {
namespace {

TEST(Copy, FillsItsTargetAndNoMoreAtEveryDistanceWithinAPageAlsoWhereTheRangesOverlap) {
    constexpr std::size_t source = 16384;
    std::minstd_rand random(1);
    std::vector<std::byte> original(3 * source);
    std::ranges::generate(original, [&] { return static_cast<std::byte>(random()); });
    for (const std::size_t page : {0UL, source - 4096, source, source + 4096, 2 * source}) {
        for (std::size_t target = page; target <= page + 65; ++target) {
            for (const std::size_t size : {0U, 1U, 4U, 8U, 9U, 2048U, 2049U, 4096U, 10'001U}) {
                std::vector<std::byte> memory = original;
                std::vector<std::byte> expected = original;
                std::copy_n(&original[source], size, &expected[target]);
                tenon_copy(&memory[target], &memory[source], size);
                ASSERT_EQ(std::memcmp(memory.data(), expected.data(), memory.size()), 0)
                    << size << " bytes from " << source << " to " << target;
            }
        }
    }
}

}  // namespace
}  // namespace tenon::mca
