#include "test/api/job_test.hpp"

#include <iostream>

namespace {

class FailurePrinter : public testing::EmptyTestEventListener {
public:
    explicit FailurePrinter(int rank) : rank_(rank) {}

private:
    void OnTestPartResult(const testing::TestPartResult& result) override {
        if (result.failed()) std::cout << "[  FAILED  ] on rank " << rank_ << ": " << result << std::flush;
    }

    int rank_;
};

}  // namespace

int main(int argc, char** argv) {
    testing::InitGoogleMock(&argc, argv);
    tenon::Runtime runtime;
    tenon::test::JobTest::shared_runtime = &runtime;
    if (runtime.world().rank() != 0) {
        testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
        delete listeners.Release(listeners.default_result_printer());
        listeners.Append(new FailurePrinter(runtime.world().rank()));
    }
    return RUN_ALL_TESTS();
}
