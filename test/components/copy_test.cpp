#include <tenon/mca/coll.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace tenon::mca {
namespace {

TEST(Copy, FillsItsTargetAndNoMoreAtEveryDistanceWithinAPage) {
    constexpr std::size_t apart = 16384;
    std::minstd_rand random(1);
    std::vector<std::byte> original(2 * apart);
    std::ranges::generate(original, [&] { return static_cast<std::byte>(random()); });
    for (std::size_t lead = 0; lead <= 65; ++lead) {
        for (const std::size_t size : {0U, 1U, 2048U, 2049U, 4096U, 10'001U}) {
            std::vector<std::byte> memory = original;
            std::vector<std::byte> expected = original;
            std::copy_n(original.begin(), size, &expected[apart + lead]);
            copy({&memory[apart + lead], size}, memory.data());
            ASSERT_TRUE(memory == expected) << size << " bytes, " << lead << " further into their page";
        }
    }
}

}  // namespace
}  // namespace tenon::mca
