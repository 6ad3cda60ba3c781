#include "components/transport/shm/message_ring.hpp"
#include "utils/mapping.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <thread>

namespace tenon::shm {
namespace {

constexpr std::size_t capacity = 4096;

class MessageRing : public testing::Test {
protected:
    utils::Mapping memory{RingLayout::footprint(capacity), MAP_PRIVATE | MAP_ANONYMOUS};
    RingWriter writer{memory.data(), capacity, [](std::span<std::byte> /*range*/) { return true; }};
    RingReader reader{memory.data(), capacity};
};

std::vector<std::byte> payload_of(std::uint64_t number) {
    std::minstd_rand random(number + 1);
    random.discard(2);
    std::vector<std::byte> payload(random() % (number % 3 == 0 ? RingLayout::largest_message(capacity) + 1 : 70));
    std::ranges::generate(payload, [&] { return static_cast<std::byte>(random()); });
    return payload;
}

TEST_F(MessageRing, AFullRingRefusesAndTellsTheReaderThatItsWriterWaits) {
    EXPECT_FALSE(reader.has_message());
    const std::vector<std::byte> largest(RingLayout::largest_message(capacity));
    for (std::uint64_t tag = 0; tag < 4; ++tag) EXPECT_TRUE(writer.try_write(tag, largest));
    EXPECT_FALSE(writer.try_write(4, largest));
    EXPECT_TRUE(reader.pop());
    EXPECT_FALSE(reader.pop());
    EXPECT_TRUE(writer.try_write(4, largest));
}

TEST_F(MessageRing, MessagesOfAllSizesCrossBetweenThreadsWholeAndInOrder) {
    constexpr std::uint64_t count = 20'000;
    const std::jthread producer([&] {
        for (std::uint64_t number = 0; number < count; ++number) {
            while (!writer.try_write(number, payload_of(number))) std::this_thread::yield();
        }
    });
    std::uint64_t right = 0;
    for (std::uint64_t number = 0; number < count; ++number) {
        while (!reader.has_message()) std::this_thread::yield();
        if (reader.tag() == number && std::ranges::equal(reader.payload(), payload_of(number))) ++right;
        reader.pop();
    }
    EXPECT_EQ(right, count);
    EXPECT_FALSE(reader.has_message());
}

}  // namespace
}  // namespace tenon::shm
