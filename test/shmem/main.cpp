#include "test/shmem/shmem_test.hpp"
#include "test/support/failure_printer.hpp"

int main(int argc, char** argv) {
    testing::InitGoogleMock(&argc, argv);
    shmem_init();
    tenon::test::FailurePrinter::quieten(shmem_my_pe());
    const int status = RUN_ALL_TESTS();
    shmem_finalize();
    return status;
}
