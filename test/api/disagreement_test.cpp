// Ranks that make different calls, and calls that fail on one rank.
#include "test/api/job_test.hpp"

namespace tenon::test {
namespace {

class Disagreement : public JobTest {
protected:
    void SetUp() override {
        if (size == 1) GTEST_SKIP() << "one rank always agrees";
    }

    /// Calls `odd` on the last rank and `usual` on the others. Expects every rank to get a UsageError and the team to
    /// work afterwards. Returns the error's message.
    template <class Odd, class Usual>
    std::string error_of(Odd odd, Usual usual) {
        const std::string error = thrown_by<UsageError>([&] { rank == last ? odd() : usual(); });
        std::vector<int> ones(3000, 1);
        team.allreduce(ones, sum);
        EXPECT_THAT(ones, testing::Each(size));
        team.barrier();
        return error;
    }

    /// Whether a collective keeps every rank waiting until all the calls have been compared. If not, a rank that needs
    /// no data from a mismatched rank may return normally, and get the error from a later call.
    [[nodiscard]] bool holds_all_ranks() const {
        return runtime.parameter("coll_check") == "true" || team.selected("coll").starts_with("direct");
    }

    const Team team = world.split(0);
    std::vector<int> few = std::vector<int>(2);
    std::vector<int> many = std::vector<int>(100'000);
};

TEST_F(Disagreement, OnACountATypeOrAnOperationShowsBothSides) {
    EXPECT_THAT(error_of([&] { team.allreduce(many, sum); }, [&] { team.allreduce(few, sum); }),
                says("of 2 signed", "of 100000 signed"));
    EXPECT_THAT(error_of([&] { team.allreduce(std::span<int>(), sum); }, [&] { team.allreduce(few, sum); }),
                says("of 2 signed", "of 0 signed"));
    EXPECT_THAT(
        error_of([&] { std::ignore = team.allreduce(1.0F, sum); }, [&] { std::ignore = team.allreduce(1, sum); }),
        says("1 floating-point", "1 signed"));
    EXPECT_THAT(error_of([&] { team.allreduce_async(few, max).get(); }, [&] { team.allreduce(few, sum); }),
                says("with max", "with sum"));
}

TEST_F(Disagreement, OnWhichCollectiveItIsShowsBothSides) {
    EXPECT_THAT(error_of([&] { team.barrier(); }, [&] { team.allreduce(few, sum); }),
                says("called barrier", "called allreduce"));
    EXPECT_THAT(error_of([&] { std::ignore = team.allocate<int>(1); }, [&] { team.barrier(); }),
                says("called barrier", "called allocate of 1"));
    EXPECT_THAT(error_of([&] { std::ignore = team.subset({0}); }, [&] { std::ignore = team.subset({1}); }),
                says("subset with a list"));
}

TEST_F(Disagreement, OnARootOrOnUnequalCountsShowsBothSides) {
    if (!holds_all_ranks()) GTEST_SKIP() << "a rank may leave these calls before another has entered";
    EXPECT_THAT(error_of([&] { team.broadcast(few, last); }, [&] { team.broadcast(few, 0); }),
                says("from rank 0", "from rank " + std::to_string(last)));
    const std::vector<std::size_t> ones(static_cast<std::size_t>(size), 1);
    std::vector<std::size_t> other = ones;
    other.front() = 2;
    const std::span input = std::span(few).first(1);
    EXPECT_THAT(error_of([&] { team.allgatherv(input, many, other); }, [&] { team.allgatherv(input, many, ones); }),
                says("allgatherv of " + std::to_string(size), "allgatherv of " + std::to_string(size + 1)));
    if (!team.selected("coll").starts_with("direct")) return;
    const std::vector<int> source(many.size());
    EXPECT_THAT(
        error_of([&] { team.alltoallv(source, ones, many, other); }, [&] { team.alltoallv(source, ones, many, ones); }),
        says("rank 0 sends 4 bytes to rank " + std::to_string(last) + ", which expects 8"));
}

TEST_F(Disagreement, WrongArgumentsOnOneRankFailTheCallOnAll) {
    const std::span<int> shorter = std::span(many).first(1);
    EXPECT_THAT(error_of([&] { team.allreduce(few, shorter, sum); }, [&] { team.allreduce(few, sum); }),
                says("an output of 1"));
    EXPECT_THAT(error_of([&] { team.allreduce_async(few, shorter, sum).get(); }, [&] { team.allreduce(few, sum); }),
                says("an output of 1"));
    EXPECT_THAT(error_of([&] { std::ignore = team.subset({-1}); }, [&] { std::ignore = team.subset({0}); }),
                says("rank -1 is out of range"));
}

TEST_F(Disagreement, UnderTheCheckEvenALateFailureOnOneRankFailsTheCallOnAll) {
    if (runtime.parameter("coll_check") != "true") GTEST_SKIP() << "the other ranks may have their results by then";
    const auto fail = [](int, int) -> int { throw UsageError("planted"); };
    EXPECT_THAT(
        error_of([&] { team.reduce(few, fail, last); }, [&] { team.reduce(few, [](int a, int) { return a; }, last); }),
        says("planted"));
}

TEST_F(Disagreement, ThatShowsOnlyInsideALaterAllocationHangsNobody) {
    const std::string error = thrown_by<UsageError>([&] {
        team.broadcast(few, rank);
        for (;;) std::ignore = team.allocate<int>(1);
    });
    EXPECT_THAT(error, says("called broadcast of 2"));
}

TEST_F(Disagreement, ThatHoldsNoRankUpStillEndsInAnError) {
    const std::string error = thrown_by<UsageError>([&] {
        team.broadcast(few, rank);
        for (;;) team.barrier();
    });
    EXPECT_THAT(error, says("called broadcast of 2", "from rank"));
}

TEST_F(Disagreement, AnOperationThatThrowsFailsTheCallOnAllRanks) {
    const auto picky = [](int a, int b) { return a == 0 && b == 0 ? throw std::domain_error("no zeros") : a + b; };
    EXPECT_THAT(thrown_by<std::exception>([&] { team.allreduce(many, picky); }), says("no zeros"));
    EXPECT_EQ(team.allreduce(1, picky), size);
}

TEST_F(Disagreement, ATeamWhoseRanksHaveLostCountRefusesToGoOn) {
    const Team gate = world.split(0);
    Future<void> extra;
    Future<void> first = rank == 0 ? team.allreduce_async(few, sum) : Future<void>();
    if (rank == 0) extra = team.barrier_async();
    gate.barrier();
    if (rank != 0) first = team.allreduce_async(few, max);
    EXPECT_THAT(thrown_by<UsageError>([&] { first.get(); }), says("disagree"));
    if (rank == 0) {
        EXPECT_THAT(thrown_by<UsageError>([&] { extra.get(); }), says("disagree"));
    }
    for (int call = 0; call < 2; ++call) {
        EXPECT_THAT(thrown_by<UsageError>([&] { team.barrier(); }), says("cannot go on", "with max", "with sum"));
    }
}

}  // namespace
}  // namespace tenon::test
