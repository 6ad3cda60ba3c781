#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
    ::setenv("RC_PARAMS", "seed=20261 max_success=200", 0);  // properties are repeatable unless asked otherwise
    testing::InitGoogleMock(&argc, argv);
    return RUN_ALL_TESTS();
}
