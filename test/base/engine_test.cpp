#include "base/progress/engine.hpp"

#include "test/support/expectations.hpp"

#include <tenon/error.hpp>

#include <future>

namespace tenon::base {
namespace {

using namespace std::chrono_literals;

/// Two ranks of one node, in one process. The fixture implements the hooks of rank 0's engine.
class TwoRanks : public testing::Test, MessageProgress, CollectiveProgress, TaskProgress, CallProgress, StallObserver {
protected:
    TwoRanks() {
        engine.attach(static_cast<MessageProgress&>(*this));
        engine.attach(static_cast<CollectiveProgress&>(*this));
        engine.attach(static_cast<TaskProgress&>(*this));
        engine.attach(static_cast<CallProgress&>(*this));
        engine.attach(static_cast<StallObserver&>(*this));
    }

    void TearDown() override { engine.close(); }  // its ticker calls this fixture

    /// Rank 0 waits in the background. Returns once it has gone to sleep.
    std::future<void> wait_in_background(const Wait& what) {
        auto waiting =
            std::async(std::launch::async, [this, what] { engine.wait(what, [this] { return is_done.load(); }); });
        EXPECT_TRUE(test::eventually([&] { return other.snapshot().front().activity == what.activity; }));
        return waiting;
    }

    NodeMemory memory{{utils::FileDescriptor(::memfd_create("test", 0)), "a memfd"}, false};
    NodeControlBlock own{memory, {.rank = 0, .size = 2, .local_ranks = {0, 1}}, 1};
    NodeControlBlock other{memory, {.rank = 1, .size = 2, .local_ranks = {0, 1}}, 2};
    std::atomic<int> ticks = 0;
    std::atomic<int> failures_propagated = 0;
    std::atomic<bool> is_done = false;
    std::atomic<bool> serves_others = false;
    std::atomic<bool> has_offered_cpu = false;
    std::atomic<int> interruptions = 0;
    Engine engine{own, 0, {.spin = 1us, .yield = 1us}, 1ms};

private:
    bool poll(unsigned /*attempts*/) override {
        if (serves_others) engine.handoff().note_traffic();
        return false;
    }
    void receive_one(Interceptor /*interceptor*/) override {}
    void end_streams() noexcept override {}
    bool receive_packets() override { return false; }
    void halt() noexcept override {}
    [[nodiscard]] bool has_futures() const override { return false; }
    void check_sources() override {}
    void fail_requests(const std::exception_ptr& /*error*/) noexcept override {}
    bool serve_calls_elsewhere() override { return true; }
    void note_standstill() noexcept override {}
    [[nodiscard]] bool holds_up_callers() const noexcept override { return false; }
    bool advance(bool /*may_run_program_code*/) override { return false; }
    bool review() override { return false; }
    void fail(const std::exception_ptr& /*error*/) noexcept override { ++failures_propagated; }
    TaskWork help(const HelpRequest& request) override {
        if (!request.has_just_begun) has_offered_cpu = true;
        return TaskWork::none;
    }
    void wait(const Wait& what, Condition done) override { engine.wait_in_place(what, done); }
    void interrupt_waits() noexcept override { ++interruptions; }
    [[nodiscard]] bool has_tasks() const override { return false; }
    [[nodiscard]] std::string shortage_of_stacks() const override { return ""; }
    [[nodiscard]] bool holds_up_handlers() const override { return false; }
    void let_handlers_run() override {}
    bool has_messages_for(const void* /*thread*/) override { return false; }
    bool receive() override { return false; }
    void check(const Wait& /*what*/, LongWait& /*long_wait*/) override {}
    void end(const LongWait& /*long_wait*/) noexcept override {}
    void check_in_passing() override {}
    std::string host_of(int rank) override { return "host" + std::to_string(rank); }
    Ticker::Need tick() override { return ++ticks % 3 == 0 ? Ticker::Need::nothing : Ticker::Need::every_tick; }
};

TEST_F(TwoRanks, ASleepingWaitPublishesWhatItWaitsFor) {
    other.announce_gone();  // file locks cannot tell two ranks in one process apart
    auto waiting = wait_in_background({Activity::barrier});
    EXPECT_EQ(other.snapshot().front().activity, Activity::barrier);
    is_done = true;
    other.wake(0);
    waiting.get();
    EXPECT_EQ(other.snapshot().front().activity, Activity::none);
}

TEST_F(TwoRanks, TheFailureWordEndsAWaitAndTheFirstFailureStands) {
    other.announce_gone();
    auto waiting = wait_in_background({Activity::drain});
    other.raise(1, NodeControlBlock::Cause::exited);
    other.raise(0, NodeControlBlock::Cause::died);
    EXPECT_THAT(test::thrown_by<PeerFailed>([&] { waiting.get(); }),
                test::says("rank 1 on host1", "exited", "a drain"));
    EXPECT_EQ(failures_propagated, 2) << "to the collectives, and to the remote calls";
    EXPECT_EQ(interruptions, 1) << "of the suspended tasks";
}

TEST_F(TwoRanks, AWaitThatKeepsServingOthersStillTurnsToTheTasksThatItHasPutOff) {
    other.announce_gone();
    serves_others = true;
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    engine.wait({Activity::future}, [&] { return has_offered_cpu || std::chrono::steady_clock::now() > deadline; });
    EXPECT_TRUE(has_offered_cpu);
}

TEST_F(TwoRanks, ARankThatVanishesAfterItsShutdownIsNotWaitedFor) {
    other.announce_gone();  // within one process, its file lock cannot be seen either
    const auto start = std::chrono::steady_clock::now();
    own.finalize_barrier(20s);
    EXPECT_LT(std::chrono::steady_clock::now() - start, 20s);
    EXPECT_FALSE(own.has_failure());
}

TEST_F(TwoRanks, TheTickerServesEveryRequest) {
    for (int request = 0; request < 20; ++request) {
        const int before = ticks;
        engine.request_tick();
        ASSERT_TRUE(test::eventually([&] { return ticks > before; }));
    }
}

TEST_F(TwoRanks, AnAreaHasOneSize) {
    EXPECT_EQ(memory.map("area", 100), memory.map("area", 100));
    EXPECT_THAT(test::thrown_by<Error>([&] { memory.map("area", 200); }), test::says("100 and 200"));
}

}  // namespace
}  // namespace tenon::base
