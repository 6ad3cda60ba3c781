// The calls behind the Python package, here so that the sanitizers see them.
#include "test/api/job_test.hpp"

#include <tenon/detail/binding.hpp>
#include <tenon/detail/wait_monitor.hpp>

#include <array>
#include <chrono>
#include <optional>
#include <vector>

namespace tenon::test {
namespace {

using detail::Binding;
using detail::PendingCall;

class BindingCalls : public JobTest {
protected:
    struct Impatient final : detail::WaitMonitor {
        bool should_stop() noexcept override { return true; }
    };

    void await(const PendingCall& call) {
        const auto is_done = [&] { return call.is_done(); };
        Binding::wait(world, detail::FunctionRef<bool()>(is_done), "a test's call");
    }

    std::optional<PendingCall> begin_sum(std::vector<int>& values, Binding::Duration patience) {
        detail::Request request(TENON_COLL_ALLREDUCE, values, values);
        EXPECT_TRUE(Binding::set_reduction(request, detail::Reduction::sum));
        return Binding::call(world, request, patience);
    }
};

TEST_F(BindingCalls, ACollectiveThatOutlastsItsCallersPatienceGoesOnAheadOfLaterOnes) {
    if (size == 1) GTEST_SKIP() << "it needs a late rank";
    std::vector<int> first(5000, 1);
    std::vector<int> second(1, 2);
    int go = 0;
    if (rank == last) world.receive(0, go);
    std::optional<PendingCall> earlier = begin_sum(first, std::chrono::milliseconds(1));
    std::optional<PendingCall> later = begin_sum(second, {});
    if (rank == 0) {
        EXPECT_TRUE(earlier && !earlier->is_done());
        {
            const Impatient monitor;
            EXPECT_THROW(await(*later), detail::Interrupted);
        }
        world.send(last, go);
    }
    await(*later);
    EXPECT_TRUE(!earlier || earlier->is_done());
    EXPECT_EQ(first, std::vector(5000, size));
    EXPECT_EQ(second.front(), 2 * size);
}

TEST_F(BindingCalls, ACallMayEndJustAsThePatienceDoes) {
    for (int round = 0; round < 200; ++round) {
        std::vector<int> values(round % 2 == 0 ? 1 : 20000, round);
        if (std::optional<PendingCall> call = begin_sum(values, std::chrono::nanoseconds(1 + 100 * round))) {
            await(*call);
            call->take();
        }
        EXPECT_EQ(values.back(), round * size);
    }
}

TEST_F(BindingCalls, ACancelledReceiveLeavesItsMessageToTheNext) {
    std::array<int, 1> dropped = {-1};
    std::array<int, 1> kept = {-1};
    PendingCall cancelled = Binding::receive(world, {left, dropped, 7});
    PendingCall next = Binding::receive(world, {left, kept, 7});
    EXPECT_TRUE(Binding::cancel(world, cancelled));
    EXPECT_THROW(cancelled.take(), Cancelled);
    world.barrier();
    world.send(right, rank, 7);
    await(next);
    EXPECT_FALSE(Binding::cancel(world, next));
    EXPECT_EQ(next.take()->source, left);
    EXPECT_EQ(kept.front(), left);
    EXPECT_EQ(dropped.front(), -1);
}

TEST_F(BindingCalls, AReductionIsFoundOnlyForTypesThatHaveIt) {
    std::array<float, 1> reals = {};
    detail::Request request(TENON_COLL_ALLREDUCE, reals, reals);
    EXPECT_FALSE(Binding::set_reduction(request, detail::Reduction::bit_or));
    request.element.kind = detail::ElementType::other;
    EXPECT_FALSE(Binding::set_reduction(request, detail::Reduction::sum));
}

}  // namespace
}  // namespace tenon::test
