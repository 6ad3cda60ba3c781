#include "base/p2p/get_window.hpp"

#include <gtest/gtest.h>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;

/// Makes 100 gets over a path with the given latency and time per byte. Returns the size of the last get.
std::size_t settle(GetWindow& window, std::chrono::nanoseconds latency, double nanoseconds_for_a_byte) {
    std::size_t size = 0;
    for (int get = 0; get < 100; ++get) {
        EXPECT_TRUE(window.admit());
        size = std::min(window.piece(), std::size_t{8} << 20);
        const std::chrono::duration<double, std::nano> moving(static_cast<double>(size) * nanoseconds_for_a_byte);
        window.note_end(size, latency + std::chrono::duration_cast<std::chrono::nanoseconds>(moving));
    }
    return size;
}

TEST(GetWindow, CutsUpOnlyTheGetsOfASlowLink) {
    GetWindow slow;
    GetWindow fast;
    EXPECT_EQ(settle(slow, 20us, 8), 256U << 10);
    EXPECT_EQ(settle(fast, 20us, 0.1), 8U << 20);
    for (int get = 0; get < 5; ++get) {
        EXPECT_EQ(slow.admit(), get < 4);
        EXPECT_TRUE(fast.admit());
    }
    slow.note_failure();
    EXPECT_TRUE(slow.admit());
}

TEST(GetWindow, DoesNotTakeABurstForAFasterLink) {
    GetWindow window;
    const std::size_t piece = settle(window, 20us, 40);
    ASSERT_EQ(piece, 128U << 10);  // it takes 2.6 ms longer than the smallest
    for (int get = 0; get < 4; ++get) {
        EXPECT_TRUE(window.admit());
        window.note_end(piece, 100us);
    }
    EXPECT_EQ(window.piece(), piece);
    EXPECT_EQ(settle(window, 20us, 0.1), 8U << 20);
}

TEST(GetWindow, DoesNotTakeDistanceForAQueue) {
    GetWindow window;
    EXPECT_EQ(settle(window, 10ms, 0.1), 8U << 20);
}

}  // namespace
}  // namespace tenon::base
