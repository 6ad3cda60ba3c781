#include "test/api/job_test.hpp"
#include "test/support/failure_printer.hpp"

int main(int argc, char** argv) {
    testing::InitGoogleMock(&argc, argv);
    tenon::Runtime runtime;
    tenon::test::JobTest::shared_runtime = &runtime;
    tenon::test::FailurePrinter::quieten(runtime.world().rank());
    return RUN_ALL_TESTS();
}
