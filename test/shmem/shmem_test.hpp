// These tests use only the installed headers, and run on every PE. They use EXPECT, so that the PEs stay in step.
#pragma once

#include <tenon/shmem/shmemx.h>

#include <gmock/gmock.h>

#include <span>
#include <vector>

namespace tenon::test {

class ShmemTest : public testing::Test {
protected:
    void TearDown() override {
        shmem_barrier_all();
        for (void* block : blocks_) shmem_free(block);
    }

    /// The memory is zeroed.
    template <class T>
    T* allocate(std::size_t count) {
        return static_cast<T*>(blocks_.emplace_back(shmem_calloc(count, sizeof(T))));
    }

    template <class T>
    static std::vector<T> contents(const T* first, std::size_t count) {
        return {first, first + count};
    }

    const int me = shmem_my_pe();
    const int pes = shmem_n_pes();
    const int right = (me + 1) % pes;
    const int left = (me + pes - 1) % pes;
    const std::size_t each = static_cast<std::size_t>(pes);

private:
    std::vector<void*> blocks_;
};

}  // namespace tenon::test
