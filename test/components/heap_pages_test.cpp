#include "components/transport/shm/heap_pages.hpp"
#include "test/components/fake_job.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tenon::shm {
namespace {

TEST(HeapPages, ACommitThatFailsFreesThePagesThatItHasAddedAndNoOthers) {
    constexpr std::size_t pages = 24;
    const std::size_t page = utils::page_size();
    test::FakeJob job(1);
    const std::span memory(job.host(0).map_node_memory("heap", pages * page), pages * page);
    HeapPages heap(job.host(0));
    std::minstd_rand random(1);
    int failures = 0;
    for (int step = 0; step < 2000; ++step) {
        const std::size_t first = random() % pages;
        const std::span<std::byte> range = memory.subspan(first * page, random() % (pages - first + 1) * page);
        const std::set<std::byte*> before = job.committed_pages();
        job.pages_left = random() % 6;
        try {
            random() % 4 == 0 ? heap.decommit(range) : heap.commit(range);
        } catch (const mca::HostFailure&) {
            ASSERT_EQ(job.committed_pages(), before) << "step " << step;
            ++failures;
        }
    }
    EXPECT_GT(failures, 100);
}

}  // namespace
}  // namespace tenon::shm
