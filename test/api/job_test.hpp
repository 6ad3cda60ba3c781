// These tests use only the installed API, and run on every rank of a job. They use EXPECT and not ASSERT, so that the
// ranks stay in step.
#pragma once

#include "test/support/expectations.hpp"

#include <tenon/tenon.hpp>

namespace tenon::test {

class JobTest : public testing::Test {
public:
    static inline Runtime* shared_runtime = nullptr;

protected:
    void TearDown() override { world.barrier(); }

    Runtime& runtime = *shared_runtime;
    Team& world = runtime.world();
    const int rank = world.rank();
    const int size = world.size();
    const int right = (rank + 1) % size;
    const int left = (rank + size - 1) % size;
    const int last = size - 1;
};

}  // namespace tenon::test
