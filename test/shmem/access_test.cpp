// Puts, gets, atomics, signals, contexts, waits and locks.
#include "test/shmem/shmem_test.hpp"

#include <array>
#include <numeric>
#include <random>
#include <set>
#include <thread>

namespace tenon::test {
namespace {

using testing::ElementsAre;

using ShmemWindows = ShmemTest;

TEST_F(ShmemWindows, APutOpensAMappedPesWindowToThatPeAlone) {
    long* const word = allocate<long>(1);
    const auto inline_way = [&](int pe) { return tenon_shmem_map(&tenon_shmem_inline_windows, word, 0, pe); };
    tenon_shmem_long_p(word, 1, right);
    EXPECT_EQ(inline_way(right), shmem_ptr(word, right));
    constexpr int count = TENON_SHMEM_WINDOW_COUNT;
    for (const int other : {right + count, right - count, -1, shmem_n_pes()}) EXPECT_EQ(inline_way(other), nullptr);
    shmem_barrier_all();
}

template <class T>
class ShmemRma : public ShmemTest {};
using RmaTypes = testing::Types<char, short, float, unsigned long long, long double>;
TYPED_TEST_SUITE(ShmemRma, RmaTypes);

TYPED_TEST(ShmemRma, EveryFormOfPutAndGetMovesItsElementsAndNoOthers) {
    using T = TypeParam;
    T* const data = this->template allocate<T>(12);
    const auto mark_of = [](int pe) { return static_cast<T>(pe + 5L); };
    const std::array<T, 5> own = {1, 2, 3, 4, mark_of(this->me)};
    shmem_p(data, own[4], this->right);
    shmem_put(data + 1, own.data(), 2, this->right);
    shmem_put_nbi(SHMEM_CTX_DEFAULT, data + 3, &own[3], 1, this->right);
    shmem_iput(data + 5, own.data(), 3, 2, 3, this->right);
    shmem_put(static_cast<T*>(nullptr), nullptr, 0, this->right);
    shmem_barrier_all();
    const auto lefts = mark_of(this->left);
    EXPECT_THAT(this->contents(data, 12), ElementsAre(lefts, 1, 2, 4, 0, 1, 0, 0, 3, 0, 0, lefts));

    std::array<T, 8> got{};
    shmem_get(got.data(), data + 1, 2, this->right);
    shmem_get_nbi(&got[2], data + 3, 1, this->right);
    shmem_iget(&got[3], data + 5, 2, 3, 3, this->right);
    shmem_quiet();
    EXPECT_THAT(got, ElementsAre(1, 2, 4, 1, 0, 3, 0, own[4]));
    EXPECT_EQ(shmem_g(data, this->right), own[4]);
}

template <class T>
class ShmemAtomics : public ShmemTest {};
using AtomicTypes = testing::Types<int, unsigned long>;
TYPED_TEST_SUITE(ShmemAtomics, AtomicTypes);

TYPED_TEST(ShmemAtomics, EachReturnsTheOldValueAndLeavesTheNew) {
    using T = TypeParam;
    T* const word = this->template allocate<T>(3) + 1;
    const int pe = this->right;
    std::vector<T> seen;
    const auto next = [&] { return &seen.emplace_back(); };
    shmem_atomic_set(word, T{10}, pe);
    shmem_atomic_add(word, T{5}, pe);
    shmem_atomic_inc(word, pe);
    seen = {shmem_atomic_fetch_add(word, T{4}, pe),
            shmem_atomic_fetch_inc(word, pe),
            shmem_atomic_compare_swap(word, T{0}, T{1}, pe),
            shmem_atomic_compare_swap(word, T{21}, T{12}, pe),
            shmem_atomic_swap(word, T{6}, pe),
            shmem_atomic_fetch_and(word, T{3}, pe),
            shmem_atomic_fetch_or(word, T{9}, pe),
            shmem_atomic_fetch_xor(word, T{1}, pe)};
    EXPECT_THAT(std::exchange(seen, {}), ElementsAre(16, 20, 21, 21, 12, 6, 2, 11));
    shmem_atomic_or(word, T{5}, pe);
    shmem_atomic_and(word, T{13}, pe);
    shmem_atomic_xor(word, T{1}, pe);
    seen.reserve(8);
    shmem_atomic_fetch_nbi(next(), word, pe);
    shmem_atomic_fetch_add_nbi(next(), word, T{2}, pe);
    shmem_atomic_fetch_inc_nbi(next(), word, pe);
    shmem_atomic_compare_swap_nbi(next(), word, T{15}, T{7}, pe);
    shmem_atomic_fetch_and_nbi(next(), word, T{6}, pe);
    shmem_atomic_fetch_or_nbi(next(), word, T{8}, pe);
    shmem_atomic_fetch_xor_nbi(next(), word, T{2}, pe);
    shmem_atomic_swap_nbi(next(), word, T{1}, pe);
    shmem_barrier_all();
    EXPECT_THAT(seen, ElementsAre(12, 12, 14, 15, 7, 6, 14, 12));
    EXPECT_THAT(this->contents(word - 1, 3), ElementsAre(0, 1, 0));
}

using ShmemAccess = ShmemTest;

TEST_F(ShmemAccess, TheOldNamesOfAtomicsAndThoseOnRealsWork) {
    static long long word;
    static double real;
    shmem_longlong_set(&word, -3, right);
    shmem_longlong_add(&word, 1, right);
    shmem_inc(&word, right);
    const std::vector seen = {shmem_fadd(&word, 4LL, right), shmem_finc(&word, right),
                              shmem_cswap(&word, 4LL, 9LL, right), shmem_swap(&word, 1LL, right),
                              shmem_fetch(&word, right)};
    EXPECT_THAT(seen, ElementsAre(-1, 3, 4, 9, 1));
    shmem_atomic_set(&real, 0.5, right);
    EXPECT_EQ(shmem_atomic_swap(&real, -0.25, right), 0.5);
    EXPECT_EQ(shmem_atomic_fetch(&real, right), -0.25);
}

TEST_F(ShmemAccess, RandomSizedAndStridedCopiesMatchAModel) {
    constexpr std::size_t size = 100'000;
    auto* const data = allocate<std::uint8_t>(size);
    std::vector<std::uint8_t> model(size);
    std::vector<std::uint8_t> source(size);
    std::mt19937 random(11);
    std::ranges::generate(source, [&] { return static_cast<std::uint8_t>(random()); });
    const std::array puts = {shmem_iput8, shmem_iput16, shmem_iput32, shmem_iput64, shmem_iput128};
    const std::array blocks = {shmem_put8, shmem_put16_nbi, shmem_put32, shmem_put64_nbi, shmem_put128};
    for (int round = 0; round < 60; ++round) {
        const std::size_t form = random() % puts.size();
        const std::size_t width = std::size_t{1} << form;
        const std::size_t count = random() % (round % 4 == 0 ? 1500 : 9);
        const std::size_t offset = random() % 1000;
        const std::size_t dst = round % 2 == 0 ? 1 : 1 + random() % 3;
        const std::size_t sst = round % 2 == 0 ? 1 : 1 + random() % 3;
        if (round % 2 == 0) blocks.at(form)(data + offset, source.data(), count, right);
        if (round % 2 == 1)
            puts.at(form)(data + offset, source.data(), static_cast<long>(dst), static_cast<long>(sst), count, right);
        for (std::size_t index = 0; index < count; ++index)
            std::copy_n(&source[index * sst * width], width, &model[offset + index * dst * width]);
        shmem_fence();
    }
    shmem_pe_quiet(&right, 1);
    shmem_getmem(source.data(), data, size, right);
    EXPECT_TRUE(source == model);
    shmem_iget16(source.data(), data + 1, 1, 2, 2, right);
    EXPECT_THAT(contents(source.data(), 4), ElementsAre(model[1], model[2], model[5], model[6]));
}

TEST_F(ShmemAccess, ASignalArrivesAfterItsData) {
    constexpr std::size_t count = 50'000;
    auto* const data = allocate<std::uint64_t>(count);
    auto* const signal = allocate<std::uint64_t>(1);
    for (std::uint64_t round = 1; round <= 10; ++round) {
        const std::vector values(round % 2 == 0 ? count : 3, round);
        if (round % 3 == 0)
            shmem_put_signal(data, values.data(), values.size(), signal, round, SHMEM_SIGNAL_SET, right);
        if (round % 3 != 0)
            shmem_put64_signal_nbi(data, values.data(), values.size(), signal, 1, SHMEM_SIGNAL_ADD, right);
        EXPECT_EQ(shmem_signal_wait_until(signal, SHMEM_CMP_GE, round), round);
        EXPECT_EQ(data[values.size() - 1], round);
        EXPECT_EQ(shmem_signal_fetch(signal), round);
        shmem_sync_all();
    }
}

TEST_F(ShmemAccess, ThreadsWithContextsOfTheirOwnLoseNoUpdate) {
    static long counter;
    {
        std::array<std::jthread, 3> threads;
        for (std::jthread& thread : threads) {
            thread = std::jthread([this] {
                shmem_ctx_t ctx = SHMEM_CTX_INVALID;
                EXPECT_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
                for (int step = 0; step < 100 * pes; ++step) shmem_atomic_inc(ctx, &counter, step % pes);
                shmem_ctx_fence(ctx);
                shmem_ctx_destroy(ctx);
            });
        }
    }
    shmem_sync_all();
    EXPECT_EQ(counter, 300 * pes);
}

TEST_F(ShmemAccess, TestsAndWaitsObeyTheirComparisonAndTheirMask) {
    int* const flags = allocate<int>(4);
    std::iota(flags, flags + 4, 0);
    std::vector<int> outcomes;
    for (const int cmp : {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE})
        outcomes.push_back(100 * shmem_test(flags, cmp, 1) + 10 * shmem_test(flags + 1, cmp, 1) +
                           shmem_test(flags + 2, cmp, 1));
    EXPECT_THAT(outcomes, ElementsAre(10, 101, 1, 11, 100, 110));

    const std::array skips_first = {1, 0, 0, 0};
    const std::array skips_all = {1, 1, 1, 1};
    const std::array others = {0, 9, 2, 9};
    std::array<std::size_t, 4> indices{};
    EXPECT_EQ(shmem_test_all(flags, 4, nullptr, SHMEM_CMP_GT, 0), 0);
    EXPECT_EQ(shmem_test_all(flags, 4, skips_first.data(), SHMEM_CMP_GT, 0), 1);
    EXPECT_EQ(shmem_test_all_vector(flags, 4, nullptr, SHMEM_CMP_LE, others.data()), 1);
    EXPECT_EQ(shmem_test_any(flags, 4, skips_first.data(), SHMEM_CMP_EQ, 0), SIZE_MAX);
    EXPECT_EQ(shmem_test_any_vector(flags, 4, skips_first.data(), SHMEM_CMP_EQ, others.data()), 2);
    EXPECT_EQ(shmem_test_some(flags, 4, indices.data(), nullptr, SHMEM_CMP_GT, 5), 0);
    EXPECT_EQ(shmem_test_some_vector(flags, 4, indices.data(), nullptr, SHMEM_CMP_EQ, others.data()), 2);
    EXPECT_THAT(contents(indices.data(), 2), ElementsAre(0, 2));
    EXPECT_EQ(shmem_wait_until_any(flags, 4, skips_all.data(), SHMEM_CMP_EQ, 7), SIZE_MAX);
    EXPECT_EQ(shmem_wait_until_some(flags, 0, indices.data(), nullptr, SHMEM_CMP_EQ, 7), 0);
    std::set<std::size_t> found;
    for (int attempt = 0; attempt < 200; ++attempt)
        found.insert(shmem_wait_until_any_vector(flags, 4, nullptr, SHMEM_CMP_NE, others.data()));
    EXPECT_THAT(found, ElementsAre(1, 3));
    shmem_barrier_all();

    shmem_atomic_set(flags + 3, 9, right);
    EXPECT_EQ(shmem_wait_until_some_vector(flags + 3, 1, indices.data(), nullptr, SHMEM_CMP_EQ, &others[3]), 1);
    shmem_atomic_set(flags + 1, 9, right);
    shmem_wait_until_all_vector(flags, 4, nullptr, SHMEM_CMP_EQ, others.data());
    shmem_barrier_all();
    shmem_p(flags, 1, right);
    shmem_wait(flags, 0);
    shmem_wait_until_all(flags, 4, nullptr, SHMEM_CMP_GT, 0);
    EXPECT_THAT(contents(flags, 4), ElementsAre(1, 9, 2, 9));
}

TEST_F(ShmemAccess, ALockAdmitsOnePeAtATime) {
    static long lock;
    static int total;
    for (int round = 0; round < 40; ++round) {
        if (round % 4 != 0 || shmem_test_lock(&lock) != 0) shmem_set_lock(&lock);
        shmem_p(&total, shmem_g(&total, 0) + 1, 0);
        shmem_clear_lock(&lock);
    }
    shmem_barrier_all();
    EXPECT_EQ(shmem_g(&total, 0), 40 * pes);
    if (me == 0) shmem_set_lock(&lock);
    shmem_barrier_all();
    EXPECT_EQ(shmem_test_lock(&lock), 1);
    shmem_barrier_all();
    if (me == 0) shmem_clear_lock(&lock);
}

}  // namespace
}  // namespace tenon::test
