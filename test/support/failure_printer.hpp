#pragma once

#include <gtest/gtest.h>

#include <iostream>

namespace tenon::test {

class FailurePrinter : public testing::EmptyTestEventListener {
public:
    /// Rank 0 prints everything, and the others only their failures.
    static void quieten(int rank) {
        if (rank == 0) return;
        testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
        delete listeners.Release(listeners.default_result_printer());
        listeners.Append(new FailurePrinter(rank));
    }

private:
    explicit FailurePrinter(int rank) : rank_(rank) {}

    void OnTestPartResult(const testing::TestPartResult& result) override {
        if (result.failed()) std::cout << "[  FAILED  ] on rank " << rank_ << ": " << result << std::flush;
    }

    int rank_;
};

}  // namespace tenon::test
