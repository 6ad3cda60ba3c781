#include "base/coll/throttle.hpp"

#include <gtest/gtest.h>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;

/// Makes 100 gets from `rank` over a path with the given latency and time per byte. Returns the size of the last get.
std::size_t settle(Throttle& throttle, int rank, std::chrono::nanoseconds latency, double nanoseconds_for_a_byte) {
    std::size_t size = 0;
    for (int get = 0; get < 100; ++get) {
        EXPECT_TRUE(throttle.admit(rank));
        size = std::min(throttle.piece(rank), std::size_t{8} << 20);
        const std::chrono::duration<double, std::nano> moving(static_cast<double>(size) * nanoseconds_for_a_byte);
        throttle.note_end(rank, size, latency + std::chrono::duration_cast<std::chrono::nanoseconds>(moving));
    }
    return size;
}

TEST(Throttle, CutsUpOnlyTheGetsOfASlowLink) {
    Throttle throttle;
    EXPECT_EQ(settle(throttle, 1, 20us, 8), 256U << 10);
    EXPECT_EQ(settle(throttle, 2, 20us, 0.1), 8U << 20);
    for (int get = 0; get < 5; ++get) {
        EXPECT_EQ(throttle.admit(1), get < 4);
        EXPECT_TRUE(throttle.admit(2));
    }
    throttle.forget_gets();
    EXPECT_TRUE(throttle.admit(1));
}

TEST(Throttle, DoesNotTakeABurstForAFasterLink) {
    Throttle throttle;
    const std::size_t piece = settle(throttle, 1, 20us, 40);
    ASSERT_EQ(piece, 128U << 10);  // it takes 2.6 ms longer than the smallest
    for (int get = 0; get < 4; ++get) {
        EXPECT_TRUE(throttle.admit(1));
        throttle.note_end(1, piece, 100us);
    }
    EXPECT_EQ(throttle.piece(1), piece);
    EXPECT_EQ(settle(throttle, 1, 20us, 0.1), 8U << 20);
}

TEST(Throttle, DoesNotTakeDistanceForAQueue) {
    Throttle throttle;
    EXPECT_EQ(settle(throttle, 1, 10ms, 0.1), 8U << 20);
}

}  // namespace
}  // namespace tenon::base
