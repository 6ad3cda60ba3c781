#include "base/rma/heap.hpp"

#include "base/node/node_memory.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace tenon::base {
namespace {

TEST(Heap, WhatIsTakenIsZeroAndGivingBackLeavesTheNeighboursAlone) {
    NodeMemory memory({utils::FileDescriptor(::memfd_create("test", 0)), "a memfd"}, false);
    Heap heap(nullptr, std::size_t{1} << 20, 0, memory, {});
    std::mt19937 random(7);
    std::vector<std::span<std::byte>> taken;
    const auto is_all = [](std::span<std::byte> range, std::byte value) {
        return std::ranges::count(range, value) == std::ssize(range);
    };
    for (int step = 0; step < 2000; ++step) {
        if (taken.size() > random() % 20) {
            std::swap(taken.back(), taken[random() % taken.size()]);
            ASSERT_TRUE(is_all(taken.back(), std::byte{1}));
            heap.give_back(static_cast<std::size_t>(taken.back().data() - heap.bytes().data()), taken.back().size(),
                           true);
            taken.pop_back();
        } else {
            const std::size_t size = (1 + random() % 100) * utils::false_sharing_size;
            taken.push_back(heap.bytes().subspan(heap.take(size, utils::false_sharing_size, 0).value(), size));
            ASSERT_TRUE(is_all(taken.back(), std::byte{0}));
            std::ranges::fill(taken.back(), std::byte{1});
        }
    }
}

}  // namespace
}  // namespace tenon::base
