#include "components/transport/shm/cross_memory.hpp"

#include "utils/mapping.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace tenon::shm {
namespace {

TEST(CrossMemory, ATransferAbove4GiBIsResumedUntilItIsWhole) {
    constexpr std::size_t size = (std::size_t{5} << 30) + 3;
    constexpr std::uintptr_t remote = 0x1000;
    const utils::Mapping untouched(size, MAP_PRIVATE | MAP_ANONYMOUS);
    ASSERT_TRUE(untouched);

    std::size_t moved = 0;
    int calls = 0;
    const auto kernel = [&](pid_t, const iovec* here, int, const iovec* there, int, int) -> ssize_t {
        EXPECT_EQ(here->iov_base, untouched.data() + moved);
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(there->iov_base), remote + moved);
        EXPECT_EQ(here->iov_len, size - moved);
        errno = EINTR;
        if (++calls == 2) return -1;
        const std::size_t step = std::min<std::size_t>(here->iov_len, 0x7ffff000);
        moved += step;
        return static_cast<ssize_t>(step);
    };
    EXPECT_EQ(transfer_all(kernel, 1, {untouched.data(), size}, remote), 0);
    EXPECT_EQ(moved, size);
}

TEST(CrossMemory, AnAddressThatIsNotMappedIsAnErrorAndNotALoop) {
    std::byte target{};
    EXPECT_NE(transfer_all(::process_vm_readv, ::getpid(), {&target, 1}, 8), 0);
}

}  // namespace
}  // namespace tenon::shm
