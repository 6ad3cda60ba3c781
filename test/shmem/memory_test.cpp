// Set-up, queries, the heap, and the program's own variables.
#include "test/shmem/shmem_test.hpp"

#include <tenon/tenon.hpp>

#include <sys/wait.h>

#include <array>
#include <fstream>

namespace tenon::test {
namespace {

using ShmemMemory = ShmemTest;

long initialised = 42;
std::array<long, 300'000> zeroed;
const std::array<int, 3> constants = {4, 5, 6};

TEST_F(ShmemMemory, TheLibraryDescribesItselfAndMayBeStartedAgain) {
    std::array<int, 2> version{};
    std::array<char, SHMEM_MAX_NAME_LEN> name{};
    int level = -1;
    shmem_info_get_version(version.data(), &version[1]);
    shmem_info_get_name(name.data());
    EXPECT_THAT(version, testing::ElementsAre(1, 5));
    EXPECT_STREQ(name.data(), SHMEM_VENDOR_STRING);
    EXPECT_EQ(shmem_init_thread(SHMEM_THREAD_FUNNELED, &level), 0);
    shmem_finalize();
    EXPECT_EQ(level, SHMEM_THREAD_MULTIPLE);
    EXPECT_EQ(_my_pe(), me);
    EXPECT_EQ(_num_pes(), pes);
    EXPECT_EQ(shmem_pe_accessible(pes - 1) + 2 * shmem_pe_accessible(pes) + 4 * shmem_pe_accessible(-1), 1);
    EXPECT_EQ(shmemx_runtime().world().allreduce(me, max), pes - 1);
}

TEST_F(ShmemMemory, VariablesAreSymmetricAndConstantsCanBeRead) {
    EXPECT_EQ(shmem_g(&initialised, right), 42);
    EXPECT_EQ(shmem_g(&constants[2], right), 6);
    const std::vector<long> values(zeroed.size(), me + 1);
    shmem_put(zeroed.data(), values.data(), values.size(), right);
    shmem_barrier_all();
    EXPECT_THAT(zeroed, testing::Each(left + 1));
    int on_stack = 0;
    EXPECT_EQ(shmem_addr_accessible(&initialised, right), 1);
    EXPECT_EQ(shmem_addr_accessible(&on_stack, right), 0);
}

TEST_F(ShmemMemory, AChildOfForkHasVariablesOfItsOwn) {
    zeroed.back() = 7;
    const pid_t child = ::fork();
    if (child == 0) {
        const bool has_them = initialised == 42 && zeroed.back() == 7;
        *static_cast<volatile long*>(&initialised) = 0;
        ::_exit(has_them ? 3 : 4);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(WEXITSTATUS(status), 3);
    shmem_barrier_all();
    EXPECT_EQ(shmem_g(&initialised, right), 42);
}

TEST_F(ShmemMemory, AChildOfForkHasBlocksOfItsOwn) {
    volatile long* const block = allocate<long>(1);
    shmem_p(const_cast<long*>(block), 42L, right);
    shmem_barrier_all();
    const pid_t child = ::fork();
    if (child == 0) {
        const bool has_it = *block == 42;
        *block = 0;
        ::_exit(has_it ? 3 : 4);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    EXPECT_EQ(WEXITSTATUS(status), 3);
    EXPECT_EQ(*block, 42);
}

TEST_F(ShmemMemory, CallocAndReallocOfALargeBlockTouchNoFreshPages) {
    constexpr std::size_t size = std::size_t{64} << 20;
    const auto resident_kibibytes = [] {
        long pages = 0;
        std::ifstream("/proc/self/statm") >> pages >> pages;
        return pages * (::getpagesize() >> 10);
    };
    const long before = resident_kibibytes();
    auto* block = static_cast<char*>(shmem_calloc(size, 1));
    block[size / 2] = block[size - 1] = 1;
    block = static_cast<char*>(shmem_realloc(block, size + 1));
    EXPECT_THAT((std::array{block[0], block[size / 2], block[size - 1], block[size]}),
                testing::ElementsAre(0, 1, 1, 0));
    EXPECT_LT(resident_kibibytes() - before, 32 << 10);
    shmem_free(block);
}

TEST_F(ShmemMemory, PointersReachExactlyTheSharedTeam) {
    static int mark;
    int* const block = allocate<int>(1);
    mark = *block = me;
    shmem_barrier_all();
    for (int pe = 0; pe < pes; ++pe) {
        const int in_shared = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
        for (const int* object : {&mark, block}) {
            const auto* const there = static_cast<const int*>(shmem_ptr(object, pe));
            EXPECT_EQ(there == nullptr ? -1 : *there, in_shared < 0 ? -1 : pe);
            EXPECT_EQ(shmem_team_ptr(SHMEM_TEAM_SHARED, object, in_shared), there);
        }
    }
    EXPECT_EQ(shmem_ptr(&mark, me), &mark);
    EXPECT_EQ(shmem_ptr(&me, right), nullptr);
}

TEST_F(ShmemMemory, ANeighboursHeapIsNoMultipleOf256MiBAway) {
    const int* const own = allocate<int>(1);
    const void* const neighbours = shmem_ptr(own, me + 1);
    if (neighbours == nullptr) return;
    EXPECT_NE((reinterpret_cast<std::uintptr_t>(neighbours) - reinterpret_cast<std::uintptr_t>(own)) % (1U << 28), 0U);
}

TEST_F(ShmemMemory, BlocksAreAlignedKeepTheirContentsAndAreRefusedOnAllPes) {
    for (const std::size_t alignment : {8U, 4096U, 1U << 24}) {
        void* const block = shmem_align(alignment, 3);
        EXPECT_TRUE(block != nullptr && reinterpret_cast<std::uintptr_t>(block) % alignment == 0) << alignment;
        shmem_free(block);
    }
    auto* block = static_cast<int*>(shmem_malloc_with_hints(sizeof(int), SHMEM_MALLOC_ATOMICS_REMOTE));
    shmem_p(block, me, right);
    block = static_cast<int*>(shrealloc(block, 1 << 20));
    EXPECT_EQ(shmem_realloc(block, SIZE_MAX / 4), nullptr);
    EXPECT_EQ(*block, left);
    EXPECT_EQ(shmem_g(block, right), me);
    EXPECT_EQ(shmem_realloc(block, 0), nullptr);
    EXPECT_EQ(shmem_malloc(0), nullptr);
    EXPECT_EQ(shmem_calloc(SIZE_MAX / 2, 4), nullptr);
    EXPECT_EQ(shmemalign(std::size_t{1} << 40, 8), nullptr);
    EXPECT_THAT(contents(allocate<int>(1000), 1000), testing::Each(0));
}

}  // namespace
}  // namespace tenon::test
