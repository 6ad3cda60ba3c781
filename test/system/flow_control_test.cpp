// What a rank holds for others is bounded, no bound brings a deadlock, and unmatched messages are reported.
#include "test/support/command.hpp"

namespace tenon::test {
namespace {

class FlowControl : public CommandTest {
protected:
    /// Matches the output of a scenario whose producer was never more than `most` ahead, and all of whose work was
    /// done.
    static auto leads_by_at_most(long most) {
        const auto number = [](const std::string& line) { return std::stol(line); };
        return prints(
            testing::ResultOf(lines_of, testing::ElementsAre(testing::ResultOf(number, testing::Le(most)), "0")));
    }

    const Words small_window = {"--mca", "mailbox_window", "16K", "--mca", "scheduler_workers", "1"};
};

// Each of the three relays may hold some 20 windows.
TEST_F(FlowControl, ASlowEndHoldsBackAWholeChainOfRelayingHandlers) {
    for (const char* direction : {"up", "down"})
        EXPECT_THAT(scenario(5, {"relay-chain", direction, "1000", "10000"}, small_window), leads_by_at_most(1200));
    EXPECT_THAT(scenario(5, {"relay-chain", "up", "300000", "100"}, small_window), leads_by_at_most(25));
}

TEST_F(FlowControl, HandlersThatMultiplyMessagesInACycleExceedTheBoundAndItWarnsOnce) {
    for (const auto& [ranks, mailboxes] : {std::pair(1, "one"), {2, "one"}, {3, "one"}, {2, "two"}, {5, "two"}}) {
        EXPECT_THAT(scenario(ranks, {"multiplying-cycle", mailboxes}, small_window),
                    exits(0, "all handled\n", one_line("more memory than mailbox_window allows")))
            << ranks << " ranks and " << mailboxes;
    }
}

TEST_F(FlowControl, ManySendersOfLargeMessagesTakeTurns) {
    for (const char* single_copy : {"true", "false"}) {
        EXPECT_THAT(scenario(8, {"large-incast"}, {"--mca", "transport_shm_single_copy", single_copy}),
                    prints("1\n7\n"));
    }
}

TEST_F(FlowControl, CallsWhoseFuturesAreDroppedHoldTheirCallerBack) {
    for (const char* how : {"mutual", "coroutine", "task"})
        EXPECT_THAT(scenario(2, {"call-flood", how, "10000"}, small_window), leads_by_at_most(1000));
    EXPECT_THAT(scenario(4, {"call-flood", "chain", "10000"}, small_window), leads_by_at_most(2500));
}

TEST_F(FlowControl, CallersThatHoldTheProceduresMutexDoNotDeadlock) {
    EXPECT_THAT(scenario(2, {"call-flood", "locked", "1000"}, small_window),
                exits(0, testing::EndsWith("\n0\n"), one_line("more memory than mailbox_window allows")));
}

TEST_F(FlowControl, AWaitReadsItsMessagesHoweverManyCallsAndTasksItHas) {
    EXPECT_THAT(scenario(2, {"calls-beside-endless-tasks"}, {"--mca", "scheduler_workers", "1"}), prints("42\n"));
}

// A window of 16K holds 4 of these messages, and the reserve 32 times as many.
TEST_F(FlowControl, SendsStayWithinTheWindowAndTheReserve) {
    for (const char* how : {"blocking", "async"})
        EXPECT_THAT(scenario(2, {"send-flood", how}, {"--mca", "send_window", "16K"}), leads_by_at_most(130));
}

// It would take a pause of several seconds in the receives to widen the window that far.
TEST_F(FlowControl, AReceiveThatStaysPostedDoesNotRemoveTheBound) {
    const Result result = scenario(2, {"send-flood", "with-control"}, {"--mca", "send_window", "16K"});
    EXPECT_THAT((Result{result.status, result.output, ""}), leads_by_at_most(1000)) << result;
}

TEST_F(FlowControl, ThousandsOfSendsMayComeBeforeTheirReceivesWithoutAWarning) {
    for (const int ranks : {1, 3})
        EXPECT_THAT(scenario(ranks, {"send-before-receiving", "barrier", "10000"}), prints("10000\n"));
}

TEST_F(FlowControl, TheSendWindowWidensWhereItWouldDeadlockAndItWarnsOnce) {
    for (const char* how : {"ring", "barrier", "probe"}) {
        EXPECT_THAT(scenario(3, {"send-before-receiving", how, "200"}, {"--mca", "send_window", "1K"}),
                    exits(0, "200\n", one_line("than send_window allows")))
            << how;
    }
}

TEST_F(FlowControl, AMailboxMayBeDestroyedWhileItsLargeMessagesAreBeingRead) {
    environment["FI_PROVIDER"] = "tcp";
    environment["UCX_TLS"] = "tcp";
    for (const char* transport : {"shm", "tcp", "ofi", "ucx"}) {
        if (!std::filesystem::exists(built::components + "/tenon_transport_" + transport + ".so")) continue;
        EXPECT_THAT(scenario(3, {"destroy-in-mid-transfer"}, {"--mca", "transport", transport}),
                    exits(0, "done\n", testing::_))
            << transport;
    }
}

TEST_F(FlowControl, AWaitForAMessageThatARankHasLeftWithoutSendingEnds) {
    for (const char* transport : {"shm", "tcp"}) {
        EXPECT_THAT(scenario(4, {"source-has-left"}, {"--mca", "transport", transport, "--mca", "send_window", "64K"}),
                    exits(0, "3 were told\n", ""))
            << transport;
    }
}

TEST_F(FlowControl, AStallReportNamesTheUnmatchedSendsAndReceives) {
    EXPECT_THAT(scenario(2, {"crossed-tags"}, {"--mca", "stall_timeout", is_sanitized ? "2s" : "700ms"}),
                exits(1,
                      says("unmatched on rank 0: a receive from rank 1 with tag 5; a message from rank 1 with tag 6",
                           "unmatched on rank 1: a send to rank 0 with tag 6", "in a receive from rank 1 with tag 5",
                           "in a send to rank 0 with tag 6"),
                      testing::_));
}

TEST_F(FlowControl, TheEndReportsUnreceivedMessagesAndCancelsOnlyTheReceivesThatNothingAwaits) {
    EXPECT_THAT(scenario(2, {"loose-ends"}),
                exits(0, "late 42\nthe receive was cancelled, because the Runtime is ending\n",
                      one_line("rank 0 has ended without receiving 3002 messages",
                               "3 signed elements of 4 bytes from rank 1 with tag 2",
                               "100000 floating-point elements of 8 bytes from rank 1 with tag 3")));
}

}  // namespace
}  // namespace tenon::test
