// Teams, and collectives on teams and on active sets.
#include "test/shmem/shmem_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

namespace tenon::test {
namespace {

using testing::ElementsAre;

class ShmemTeams : public ShmemTest {
protected:
    /// `value(0)`, `value(1)` and so on.
    template <class Value>
    static std::vector<long> series(int count, Value value) {
        std::vector<long> values;
        while (std::ssize(values) < count) values.push_back(value(std::ssize(values)));
        return values;
    }

    long* const source = allocate<long>(4 * each * each);
    long* const dest = allocate<long>(4 * each * each);
    long* const sync = allocate<long>(SHMEM_SYNC_SIZE);
};

TEST_F(ShmemTeams, AStridedTeamNumbersItsPesForQueriesAndContexts) {
    shmem_team_t team = SHMEM_TEAM_INVALID;
    shmem_team_config_t config{3};
    EXPECT_NE(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, pes, nullptr, 0, &team), 0);
    EXPECT_EQ(shmem_team_n_pes(team), -1);
    const int size = (pes + 1) / 2;
    EXPECT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, pes - 1, -2, size, &config, SHMEM_TEAM_NUM_CONTEXTS, &team),
              0);
    const bool is_member = (pes - 1 - me) % 2 == 0;
    EXPECT_EQ(shmem_team_my_pe(team), is_member ? (pes - 1 - me) / 2 : -1);
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    shmem_team_t owner = SHMEM_TEAM_WORLD;
    EXPECT_EQ(shmem_team_create_ctx(team, 0, &ctx) == 0, is_member);
    EXPECT_EQ(shmem_ctx_get_team(ctx, &owner) == 0, is_member);
    EXPECT_EQ(owner, team);
    if (is_member) {
        config = {};
        EXPECT_EQ(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
        EXPECT_EQ(config.num_contexts, 3);
        EXPECT_EQ(shmem_team_translate_pe(team, 0, SHMEM_TEAM_WORLD), pes - 1);
        shmem_atomic_inc(ctx, dest, 0);
        shmem_ctx_quiet(ctx);
        shmem_sync(team);
    }
    EXPECT_EQ(*dest, me == pes - 1 ? size : 0);
    shmem_team_destroy(team);
}

TEST_F(ShmemTeams, AGridHasRowsAndColumns) {
    shmem_team_t row = SHMEM_TEAM_INVALID;
    shmem_team_t column = SHMEM_TEAM_INVALID;
    EXPECT_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, nullptr, 0, &row, nullptr, 0, &column), 0);
    EXPECT_EQ(shmem_team_my_pe(row), me % 2);
    EXPECT_EQ(shmem_team_my_pe(column), me / 2);
    EXPECT_EQ(shmem_team_n_pes(column), (pes + 1 - me % 2) / 2);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
}

TEST_F(ShmemTeams, NoHandleIsGivenOutTwiceAndLiveOnesOutlastTheirNeighbours) {
    std::set<const void*> seen;
    std::vector<shmem_ctx_t> kept(1500);
    for (shmem_ctx_t& ctx : kept) {
        shmem_ctx_create(0, &ctx);
        EXPECT_TRUE(seen.insert(ctx).second);
        shmem_ctx_destroy(ctx);
        shmem_ctx_create(0, &ctx);
        EXPECT_TRUE(seen.insert(ctx).second);
    }
    for (int round = 0; round < 5; ++round) {
        shmem_team_t team = SHMEM_TEAM_INVALID;
        shmem_ctx_t ctx = SHMEM_CTX_INVALID;
        shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, nullptr, 0, &team);
        shmem_team_create_ctx(team, 0, &ctx);
        EXPECT_TRUE(seen.insert(team).second && seen.insert(ctx).second);
        shmem_team_destroy(team);
    }
    for (shmem_ctx_t ctx : kept) shmem_atomic_inc(ctx, dest, me);
    for (shmem_ctx_t ctx : kept) shmem_ctx_destroy(ctx);
    EXPECT_EQ(*dest, std::ssize(kept));
}

TEST_F(ShmemTeams, MinAndMaxGiveNanIfAnyPeHasOne) {
    const auto expect_nans = [&]<class T>(int (*reduce)(shmem_team_t, T*, const T*, std::size_t)) {
        T* const values = allocate<T>(100);
        for (const std::size_t count : {each, std::size_t{100}}) {
            for (std::size_t i = 0; i < count; ++i) values[i] = std::cmp_equal(i % each, me) ? T{NAN} : T{1};
            reduce(SHMEM_TEAM_WORLD, values, values, count);
            EXPECT_TRUE(std::all_of(values, values + count, [](T value) { return std::isnan(value); }));
        }
    };
    expect_nans(shmem_float_min_reduce);
    expect_nans(shmem_float_max_reduce);
    expect_nans(shmem_double_min_reduce);
    expect_nans(shmem_double_max_reduce);
    expect_nans(shmem_longdouble_min_reduce);
    expect_nans(shmem_longdouble_max_reduce);
}

TEST_F(ShmemTeams, CollectivesPutEveryBlockInItsPlace) {
    std::iota(source, source + 4 * each, 100 * me);
    shmem_broadcast(SHMEM_TEAM_WORLD, dest, source, 2, pes - 1);
    EXPECT_THAT(contents(dest, 3), ElementsAre(100 * (pes - 1), 100 * (pes - 1) + 1, 0));
    shmem_fcollect(SHMEM_TEAM_WORLD, dest, source, 2);
    EXPECT_EQ(contents(dest, 2 * each), series(2 * pes, [](long i) { return i / 2 * 100 + i % 2; }));
    shmem_alltoallmem(SHMEM_TEAM_WORLD, dest, source, sizeof(long));
    EXPECT_EQ(contents(dest, each), series(pes, [&](long i) { return i * 100 + me; }));
    std::fill_n(dest, 3 * each, -1);
    shmem_alltoalls(SHMEM_TEAM_WORLD, dest, source, 3, 2, 1);
    EXPECT_EQ(contents(dest, 3 * each),
              series(3 * pes, [&](long i) { return i % 3 == 0 ? i / 3 * 100 + 2L * me : -1; }));
    shmem_collect(SHMEM_TEAM_WORLD, dest, source, static_cast<std::size_t>(me));
    std::vector<long> expected;
    for (long pe = 0; pe < pes; ++pe)
        std::ranges::copy(series(static_cast<int>(pe), [&](long i) { return 100 * pe + i; }),
                          std::back_inserter(expected));
    EXPECT_EQ(contents(dest, expected.size()), expected);
    EXPECT_EQ(shmem_fcollectmem(SHMEM_TEAM_WORLD, nullptr, nullptr, 0), 0);
}

TEST_F(ShmemTeams, ASourceThatTheOutputOverlapsIsReadFirst) {
    long* const within = source + 1;
    const auto fresh = [&] {
        std::iota(source, source + 4 * each, 100 * me);
        return source;
    };
    shmem_fcollect(SHMEM_TEAM_WORLD, fresh(), within, 2);
    EXPECT_EQ(contents(source, 2 * each), series(2 * pes, [](long i) { return i / 2 * 100 + i % 2 + 1; }));
    shmem_collect(SHMEM_TEAM_WORLD, within, fresh(), 2);
    EXPECT_EQ(contents(within, 2 * each), series(2 * pes, [](long i) { return i / 2 * 100 + i % 2; }));
    shmem_alltoall(SHMEM_TEAM_WORLD, within, fresh(), 1);
    EXPECT_EQ(contents(within, each), series(pes, [&](long i) { return i * 100 + me; }));
    shmem_alltoalls(SHMEM_TEAM_WORLD, fresh(), within, 1, 1, 1);
    EXPECT_EQ(contents(source, each), series(pes, [&](long i) { return i * 100 + me + 1; }));
}

TEST_F(ShmemTeams, ReductionsWorkApartAndInPlaceOnVariablesToo) {
    static std::array<unsigned short, 2> bits;
    static std::array<tenon_shmem_complexd, 2> number;
    const auto reduced = [&](auto reduce) {
        bits[0] = static_cast<unsigned short>(me == 0 ? 6 : me == 1 ? 3 : 2);
        reduce(SHMEM_TEAM_WORLD, &bits[1], bits.data(), 1);
        return bits[1];
    };
    const bool is_alone = pes == 1;
    EXPECT_EQ(reduced(shmem_ushort_and_reduce), is_alone ? 6 : 2);
    EXPECT_EQ(reduced(shmem_ushort_or_reduce), is_alone ? 6 : 7);
    EXPECT_EQ(reduced(shmem_ushort_xor_reduce), is_alone ? 6 : 5 + pes % 2 * 2);
    EXPECT_EQ(reduced(shmem_ushort_max_reduce), 6);
    EXPECT_EQ(reduced(shmem_ushort_min_reduce), is_alone ? 6 : pes == 2 ? 3 : 2);
    EXPECT_EQ(reduced(shmem_ushort_sum_reduce), is_alone ? 6 : 5 + 2 * pes);
    EXPECT_EQ(reduced(shmem_ushort_prod_reduce), is_alone ? 6 : 9 << (pes - 1));

    __imag__ number[0] = 1;
    shmem_prod_reduce(SHMEM_TEAM_WORLD, number.data(), number.data(), 1);
    EXPECT_EQ(__real__ number[0] + 2 * __imag__ number[0], (std::array{1, 2, -1, -2}).at(each % 4));
}

// The odd and the even PEs form their sets at the same time, with one pSync.
TEST_F(ShmemTeams, ActiveSetsRunEveryOldCollective) {
    const int start = me % 2;
    const int size = (pes + 1 - start) / 2;
    const auto count = static_cast<std::size_t>(size);
    std::iota(source, source + 4 * each, 100 * me);
    const auto of_member = [&](long member) { return 100 * (start + 2 * member); };
    shmem_broadcast64(dest, source, 1, size - 1, start, 1, size, sync);
    EXPECT_EQ(*dest, me / 2 == size - 1 ? 0 : of_member(size - 1));
    shmem_barrier(start, 1, size, sync);
    EXPECT_THAT(contents(sync, SHMEM_SYNC_SIZE), testing::Each(SHMEM_SYNC_VALUE));
    shmem_fcollect32(dest, source, 2, start, 1, size, sync);
    EXPECT_EQ(contents(dest, count), series(size, of_member));
    shmem_collect64(dest, source + 1, 1, start, 1, size, sync);
    EXPECT_EQ(contents(dest, count), series(size, [&](long i) { return of_member(i) + 1; }));
    shmem_alltoall64(dest, source, 1, start, 1, size, sync);
    EXPECT_EQ(contents(dest, count), series(size, [&](long i) { return of_member(i) + me / 2; }));
    shmem_alltoalls64(dest, source, 1, 2, 1, start, 1, size, sync);
    EXPECT_EQ(contents(dest, count), series(size, [&](long i) { return of_member(i) + me / 2 * 2L; }));
    shmem_long_max_to_all(dest, source, 1, start, 1, size, nullptr, sync);
    EXPECT_EQ(*dest, of_member(size - 1));
    shmem_sync(0, 0, pes, sync);
    shmem_long_sum_to_all(dest, source, 1, 0, 0, pes, nullptr, sync);
    EXPECT_EQ(*dest, 50 * pes * (pes - 1));
}

}  // namespace
}  // namespace tenon::test
