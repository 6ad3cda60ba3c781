#include "components/common/network/buffer_pool.hpp"

#include <gmock/gmock.h>

#include <set>

namespace tenon::network {
namespace {

class Pool : public testing::Test {
protected:
    struct Counted : Rail::Memory {
        Counted(std::size_t& its_total, std::size_t its_size) : total(its_total += its_size), size(its_size) {}
        Counted(const Counted&) = delete;
        Counted& operator=(const Counted&) = delete;
        ~Counted() override { total -= size; }

        std::size_t& total;
        std::size_t size;
    };

    BufferPool make(std::size_t limit) {
        return {1024, limit, [this](std::span<std::byte> slab) {
                    if (registered + slab.size() > most_registered) throw std::bad_alloc();
                    return std::make_unique<Counted>(registered, slab.size());
                }};
    }

    static std::size_t empty_out(BufferPool& pool) {
        std::set<std::byte*> taken;
        while (const BufferPool::Buffer* buffer = pool.take()) taken.insert(buffer->whole.bytes.data());
        return taken.size();
    }

    std::size_t registered = 0;
    std::size_t most_registered = SIZE_MAX;
};

TEST_F(Pool, ItGrowsOnDemandToItsLimitAndReturnsAll) {
    {
        BufferPool pool = make(21 << 10);
        BufferPool::Buffer& first = *pool.take();
        EXPECT_EQ(first.whole.bytes.size(), 1024);
        EXPECT_EQ(registered, 4 << 10);
        EXPECT_EQ(empty_out(pool), 20);
        EXPECT_EQ(registered, 21 << 10);
        pool.give_back(first);
        EXPECT_EQ(pool.take(), &first);
    }
    EXPECT_EQ(registered, 0);
}

TEST_F(Pool, ItMakesDoWithWhatCanBeRegistered) {
    most_registered = 10 << 10;
    BufferPool pool = make(1 << 20);
    EXPECT_EQ(empty_out(pool), 8);
    EXPECT_THROW(make(1 << 20).take(), std::runtime_error);
}

}  // namespace
}  // namespace tenon::network
