#include "framework/recorder_pool.hpp"

#include <gmock/gmock.h>

#include <random>

namespace tenon::framework {
namespace {

struct SimulatedClocks {
    static std::int64_t precise() {
        ++readings;
        return now;
    }
    static std::int64_t coarse() { return now - now % 4'000'000; }

    static inline std::int64_t now = 0;
    static inline int readings = 0;
};

class Recording : public testing::Test {
protected:
    Recording() {
        SimulatedClocks::now = 1'000'000'000;
        SimulatedClocks::readings = 0;
    }

    /// Computes for `pause` nanoseconds, and then makes a call of `length`, which polls every 20.
    void call(std::int64_t pause, std::int64_t length, std::uint64_t patience = 64) {
        SimulatedClocks::now += pause;
        const std::int64_t end = SimulatedClocks::now + length;
        recorder.begin(barrier_operation, no_size, patience);
        recorder.count(8);
        for (int poll = 0; poll < 100 && SimulatedClocks::now + 20 < end; ++poll) {
            SimulatedClocks::now += 20;
            recorder.note_poll();
        }
        SimulatedClocks::now = end;
        recorder.end();
        truth += static_cast<double>(length);
    }

    std::int64_t up_to(std::int64_t most) { return std::uniform_int_distribution<std::int64_t>(1, most)(random); }

    [[nodiscard]] double estimate_over_truth() const {
        return static_cast<double>(recorder.figures(barrier_operation, no_size).nanoseconds) / truth;
    }

    BasicCallRecorder<SimulatedClocks> recorder;
    double truth = 0;
    std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): the tests must repeat
};

TEST_F(Recording, ShortCallsAreAllCountedButFewAreTimed) {
    for (int index = 0; index < 300'000; ++index) call(up_to(400), up_to(200));
    EXPECT_EQ(recorder.figures(barrier_operation, no_size).calls, 300'000);
    EXPECT_EQ(recorder.figures(barrier_operation, no_size).bytes, 2'400'000);
    EXPECT_NEAR(estimate_over_truth(), 1, 0.1);
    EXPECT_LT(SimulatedClocks::readings, 1500);
}

TEST_F(Recording, CallsThatAreFarApartAreTimedExactly) {
    for (int index = 0; index < 100; ++index) call(1'000'000, up_to(10'000));
    EXPECT_EQ(estimate_over_truth(), 1);
}

TEST_F(Recording, RareLongWaitsAreNeitherMissedNorMultiplied) {
    for (int index = 1; index <= 100'000; ++index) call(50, index % 9973 == 0 ? 100'000'000 : 50);
    EXPECT_NEAR(estimate_over_truth(), 1, 0.03);
}

TEST_F(Recording, TheCoarseClocksErrorsAverageOut) {
    for (int index = 0; index < 100'000; ++index) call(up_to(60'000), up_to(60'000), 0);
    EXPECT_NEAR(estimate_over_truth(), 1, 0.1);
}

TEST(RecorderPool, ARecorderThatComesBackKeepsItsCountsAndIsLentAgain) {
    using Taker = RecorderPool::Taker;
    RecorderPool pool;
    const auto use = [&] {
        RecorderPool::Loan loan = pool.borrow(Taker::coll, "ring");
        loan->begin(TENON_COLL_REDUCE, 2, 0);
        loan->count(100);
        return loan;
    };
    const CallRecorder* first = nullptr;
    {
        const RecorderPool::Loan loan = use();
        first = loan.get();
    }
    EXPECT_NE(pool.borrow(Taker::coll, "other").get(), first);
    const RecorderPool::Loan second = use();
    EXPECT_EQ(second.get(), first);
    EXPECT_NE(use().get(), first);
    ASSERT_EQ(pool.figures().size(), 1);
    EXPECT_EQ(pool.figures().at({Taker::coll, "ring", TENON_COLL_REDUCE, 2}).bytes, 300);
}

TEST(SizeClass, TheClassesCoverAllSizesWithoutGaps) {
    EXPECT_EQ(largest_in(1), 64);
    for (SizeClass size = 1; size < last_size_class; ++size) {
        EXPECT_EQ(size_class_of(smallest_in(size)), size);
        EXPECT_EQ(size_class_of(largest_in(size)), size);
        EXPECT_EQ(size_class_of(largest_in(size) + 1), size + 1);
    }
    EXPECT_EQ(size_class_of(SIZE_MAX), last_size_class);
}

}  // namespace
}  // namespace tenon::framework
