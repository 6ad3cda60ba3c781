// The _nbi routines, the independence of contexts, and loops that poll their own PE.
#include "test/modules/steering.hpp"
#include "test/shmem/shmem_test.hpp"

#include <chrono>
#include <numeric>

namespace tenon::test {
namespace {

/// With the transport `steered`, these tests also count packets and hold transfers back, and no other thread helps.
class ShmemNonBlocking : public ShmemTest {
protected:
    static constexpr std::size_t large = 5000;

    void SetUp() override {
        if (steering != nullptr) steering->is_unaided = true;
    }
    void TearDown() override {
        if (steering != nullptr) steering->reset();
        ShmemTest::TearDown();
    }

    long* numbered(std::size_t count) {
        long* const data = allocate<long>(count);
        std::iota(data, data + count, 1);
        shmem_barrier_all();
        return data;
    }

    template <class Read>
    void expect_polling_to_end(Read read) {
        auto* const ball = allocate<std::uint64_t>(1);
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
        for (std::uint64_t round = 1; round <= 3; ++round) {
            if (me == 0) shmem_atomic_set(ball, round, right);
            while (read(ball) < round && std::chrono::steady_clock::now() < deadline) {
            }
            EXPECT_EQ(read(ball), round);
            if (me != 0) shmem_atomic_set(ball, round, right);
        }
        shmem_barrier_all();
    }

    Steering* const steering = Steering::find();
};

TEST_F(ShmemNonBlocking, SmallGetsAndFetchingAtomicsSharePackets) {
    long* const data = numbered(500);
    int* const counter = allocate<int>(1);
    std::vector<long> got(500);
    std::vector<int> tickets(500);
    const std::size_t before = steering == nullptr ? 0 : steering->packets_sent.load();
    for (std::size_t i = 0; i < got.size(); ++i) {
        shmem_get_nbi(&got[i], data + i, 1, right);
        shmem_atomic_fetch_inc_nbi(&tickets[i], counter, right);
    }
    shmem_quiet();
    EXPECT_EQ(got, contents(data, 500));
    for (std::size_t i = 0; i < tickets.size(); ++i) EXPECT_EQ(tickets[i], i);
    shmem_barrier_all();
    if (steering != nullptr) {
        EXPECT_LT(steering->packets_sent - before, 250);
    }
}

TEST_F(ShmemNonBlocking, WorkOnTheOwnCounterDoesNotKeepAtomicsFromSharingPackets) {
    constexpr long count = 4000;
    long* const counters = allocate<long>(2);
    const std::size_t before = steering == nullptr ? 0 : steering->packets_sent.load();
    for (long i = 0; i < count; ++i) shmem_atomic_add(counters + 1, shmem_atomic_fetch_inc(counters, me), right);
    shmem_barrier_all();
    EXPECT_EQ(counters[1], count * (count - 1) / 2);
    if (steering != nullptr) {
        EXPECT_LT(steering->packets_sent - before, count / 8);
    }
}

TEST_F(ShmemNonBlocking, AQuietOrAFenceWaitsOnlyForItsOwnContext) {
    long* const data = numbered(4 * large);
    auto* const signal = allocate<std::uint64_t>(1);
    shmem_ctx_t slow = SHMEM_CTX_INVALID;
    shmem_ctx_t quick = SHMEM_CTX_INVALID;
    EXPECT_EQ(shmem_ctx_create(0, &slow), 0);
    EXPECT_EQ(shmem_ctx_create(0, &quick), 0);
    const std::vector<long> zeros(large);
    std::vector<long> late(large);
    if (steering != nullptr) steering->hold(3);
    shmem_get_nbi(slow, late.data(), data, large, right);
    shmem_put_nbi(slow, data + large, zeros.data(), large, right);
    shmem_put_signal_nbi(slow, data + 2 * large, zeros.data(), large, signal, 7, SHMEM_SIGNAL_SET, right);

    for (shmem_ctx_t ctx : {quick, SHMEM_CTX_DEFAULT}) {
        std::vector<long> early(large);
        long fetched = 0;
        shmem_ctx_fence(ctx);
        shmem_get_nbi(ctx, early.data(), data + 3 * large, large, right);
        shmem_atomic_fetch_nbi(ctx, &fetched, data + 3 * large, right);
        ctx == quick ? shmem_ctx_pe_quiet(ctx, &right, 1) : shmem_ctx_quiet(ctx);
        EXPECT_EQ(early.back(), 4 * large);
        EXPECT_EQ(fetched, 3 * large + 1);
    }
    shmem_ctx_destroy(quick);
    if (steering != nullptr) {
        EXPECT_EQ(steering->held, 3);
        steering->release();
    }
    shmem_ctx_quiet(slow);
    EXPECT_EQ(late.back(), large);
    EXPECT_EQ(shmem_atomic_fetch(signal, right), 7);
    shmem_signal_wait_until(signal, SHMEM_CMP_EQ, 7);
    EXPECT_EQ(contents(data + 2 * large, large), zeros);
    shmem_ctx_destroy(slow);
}

TEST_F(ShmemNonBlocking, ALoopThatReadsItsOwnWordInAnyWaySeesItChange) {
    expect_polling_to_end([&](auto* ball) { return shmem_atomic_fetch(ball, me); });
    expect_polling_to_end([&](auto* ball) { return shmem_g(ball, me); });
    expect_polling_to_end([&](auto* ball) { return shmem_uint64_atomic_fetch_add(ball, 0, me); });
    expect_polling_to_end([&](auto* ball) { return shmem_uint64_atomic_compare_swap(ball, 99, 99, me); });
    expect_polling_to_end([&](auto* ball) { return shmem_signal_fetch(ball); });
    expect_polling_to_end([&](auto* ball) {
        std::uint64_t value = 0;
        shmem_iget64(&value, ball, 1, 1, 1, me);
        return value;
    });
    expect_polling_to_end([&](auto* ball) {
        std::uint64_t value = 0;
        shmem_getmem_nbi(&value, ball, sizeof value, me);
        shmem_quiet();
        return value;
    });
}

}  // namespace
}  // namespace tenon::test
