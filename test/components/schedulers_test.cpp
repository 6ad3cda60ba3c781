#include "components/common/worker_pool.hpp"
#include "components/scheduler/fifo/queue.hpp"
#include "components/scheduler/steal/deque.hpp"
#include "components/scheduler/steal/victims.hpp"
#include "test/support/expectations.hpp"
#include "test/support/property.hpp"

#include <deque>
#include <numeric>

namespace tenon {
namespace {

RC_GTEST_PROP(LockFreeQueue, ActsAsAPlainQueueWhileItGrows, (const std::vector<std::int8_t>& bursts)) {
    std::vector<int> items(1000);
    fifo::Queue<int> queue(2);
    std::deque<int*> model;
    std::size_t next = 0;
    for (const std::int8_t burst : bursts) {
        for (int i = 0; i < burst; ++i) queue.push(model.emplace_back(&items[next++ % items.size()]));
        for (int i = 0; i > burst; --i) {
            RC_ASSERT(queue.pop() == (model.empty() ? nullptr : model.front()));
            if (!model.empty()) model.pop_front();
        }
        RC_ASSERT(queue.is_empty() == model.empty());
    }
}

TEST(LockFreeQueue, ThreadsTakeEachItemOnceAndEachProducersInOrder) {
    constexpr std::size_t producers = 3;
    constexpr std::size_t each = 2000;
    for (int round = 0; round < 30; ++round) {
        std::vector<int> taken(producers * each);
        fifo::Queue<int> queue(2);
        std::atomic<std::size_t> left = taken.size();
        std::vector<std::jthread> threads;
        for (std::size_t producer = 0; producer < producers; ++producer) {
            threads.emplace_back([&] {
                std::array<const int*, producers> last{};
                while (left != 0) {
                    int* const item = queue.pop();
                    if (item == nullptr) {
                        std::this_thread::yield();
                        continue;
                    }
                    EXPECT_LT(std::exchange(last.at(static_cast<std::size_t>(item - taken.data()) / each), item), item);
                    ++*item;
                    --left;
                }
            });
            threads.emplace_back([&, producer] {
                for (std::size_t i = 0; i < each; ++i) queue.push(&taken[producer * each + i]);
            });
        }
        threads.clear();
        EXPECT_THAT(taken, testing::Each(1));
        EXPECT_TRUE(queue.is_empty());
    }
}

TEST(Deque, AWaiterThatHasReadTheOldPlaceDoesNotWithdrawATaskFromItsNewDeque) {
    std::array<steal::Deque, 2> deques;
    tenon_task task{};
    deques[0].push(task, 0);
    EXPECT_EQ(deques[0].take(steal::Deque::End::oldest), &task);
    deques[1].push(task, 1);
    EXPECT_FALSE(deques[0].withdraw(task, 0));
    EXPECT_TRUE(deques[1].withdraw(task, 1));
    EXPECT_TRUE(deques[1].is_empty());
}

/// A queue that only counts its tasks. Its worker stays in `worker_idle` until there is another.
struct CountedTasks {
    void enter(int /*worker*/) const {}
    [[nodiscard]] bool has_work() const { return run != submitted; }
    bool run_one(const tenon_task_filter& /*filter*/) { return has_work() && ++run != 0; }

    static void worker_idle(const tenon_host* host) {
        auto& self = *static_cast<CountedTasks*>(host->context);
        self.is_idle = true;
        while (self.submitted == 1) std::this_thread::yield();
    }

    std::atomic<int> submitted = 1;
    std::atomic<int> run = 0;
    std::atomic<bool> is_idle = false;
};

TEST(WorkerPool, StopRunsATaskThatCameAfterTheWorkersLastAttempt) {
    for (int round = 0; round < 50; ++round) {
        CountedTasks tasks;
        tenon_host host{};
        host.context = &tasks;
        host.parameter = [](const tenon_host*, const char*, tenon_value*) -> tenon_status { return TENON_OK; };
        host.bind_worker = [](const tenon_host*, std::int32_t) -> tenon_status { return TENON_OK; };
        host.worker_idle = CountedTasks::worker_idle;
        common::WorkerPool<CountedTasks> threads(mca::Host(&host), tasks, 2);
        threads.notify();
        while (!tasks.is_idle) std::this_thread::yield();
        ++tasks.submitted;
        threads.notify();
        threads.stop();
        ASSERT_EQ(tasks.run, 2);
    }
}

TEST(Victims, TheNearestComeFirstAndEquallyNearOnesInACircle) {
    const auto in_fours = [](int one, int other) { return one / 4 == other / 4 ? 1 : 2; };
    EXPECT_THAT(steal::victims_of(2, 8, in_fours), testing::ElementsAre(3, 0, 1, 4, 5, 6, 7));
    EXPECT_THAT(steal::victims_of(0, 1, in_fours), testing::IsEmpty());
}

}  // namespace
}  // namespace tenon
