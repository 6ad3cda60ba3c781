#include "components/transport/shm/rings.hpp"
#include "test/components/fake_job.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <random>
#include <thread>

namespace tenon::shm {
namespace {

/// Every rank of a node has a ring to rank 0.
class NodeRings : public testing::Test {
protected:
    static constexpr int ranks = 70;  // more than one word of announcements
    static constexpr std::size_t ring_size = std::size_t{64} << 10;

    NodeRings() {
        for (int rank = 0; rank < ranks; ++rank) rings.emplace_back(job.host(rank), ring_size, std::chrono::hours(1));
        pages_at_start = job.committed_pages().size();
    }

    Rings::SendRing& writer(int rank) {
        std::optional<Rings::SendRing>& ring = writers.at(static_cast<std::size_t>(rank));
        if (!ring) ring = rings[static_cast<std::size_t>(rank)].open_to(0);
        return *ring;
    }

    bool send(int rank, std::uint64_t tag, std::size_t size = 8) {
        const std::vector payload(size, static_cast<std::byte>(tag));
        return rings[static_cast<std::size_t>(rank)].send(writer(rank), tag, payload);
    }

    /// Polls once, and returns the source of the message or -1. A source's tags must count from 0.
    int receive() {
        tenon_message message{};
        if (!reader().receive(message)) return -1;
        EXPECT_EQ(message.tag, received[message.source]++);
        EXPECT_EQ(std::ranges::count(utils::Bytes(static_cast<const std::byte*>(message.data), message.size),
                                     static_cast<std::byte>(message.tag)),
                  message.size);
        reader().consume();
        return message.source;
    }

    void exchange(int rank, std::size_t size = 8) {
        ASSERT_TRUE(send(rank, received[rank], size));
        ASSERT_EQ(receive(), rank);
    }

    void exchange_with_all() {
        for (int rank = 0; rank < ranks; ++rank) exchange(rank);
    }

    template <class Condition>
    bool poll_until(Condition is_met) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
        for (; !is_met(); receive()) {
            if (std::chrono::steady_clock::now() > deadline) return false;
        }
        return true;
    }

    bool poll_until_all_are_dropped() {
        return poll_until([&] { return reader().polled_rings() == 0; });
    }

    Rings& reader() { return rings.front(); }
    std::size_t ring_pages() { return job.committed_pages().size() - pages_at_start; }
    static std::size_t pages_for(std::size_t size) { return (size - 1) / utils::page_size() + 1; }

    test::FakeJob job{ranks};
    std::deque<Rings> rings;
    std::array<std::optional<Rings::SendRing>, ranks> writers;
    std::map<int, std::uint64_t> received;
    std::size_t pages_at_start = 0;
};

TEST_F(NodeRings, APairThatHasExchangedOneWordCommitsOnePage) {
    exchange_with_all();
    EXPECT_EQ(ring_pages(), ranks);
}

TEST_F(NodeRings, ALongRunOfSmallMessagesLeavesMostOfTheRingUncommitted) {
    for (int round = 0; round < 3000; ++round) exchange(1);
    EXPECT_LE(ring_pages(), pages_for(12 << 10));
    for (int round = 0; round < 3000; ++round) exchange(1, 64);
    EXPECT_LE(ring_pages(), pages_for(20 << 10));
}

TEST_F(NodeRings, LargeMessagesFillTheWholeRing) {
    std::uint64_t sent = 0;
    while (send(1, sent, reader().largest_message())) ++sent;
    EXPECT_EQ(sent * reader().largest_message(), ring_size);
}

TEST_F(NodeRings, MessagesStayWholeAndInOrderWhileTheRingGrows) {
    for (int rank = 1; rank < 8; ++rank) {
        std::minstd_rand random(static_cast<unsigned>(rank));
        std::uint64_t sent = 0;
        for (std::size_t largest = 16; largest <= reader().largest_message(); largest *= 2) {
            for (auto steps = random() % 600; steps > 0; --steps) {
                if (random() % 5 < 2) {
                    receive();
                } else if (send(rank, sent, random() % (largest + 1))) {
                    ++sent;
                } else {
                    ASSERT_EQ(receive(), rank) << "an empty ring has refused a message";
                }
            }
        }
        while (receive() == rank) {
        }
        EXPECT_EQ(received[rank], sent);
    }
}

TEST_F(NodeRings, WhileTheNodesMemoryIsFullARingThatNeedsAPageCountsAsFull) {
    exchange(1);
    job.pages_left = 0;
    EXPECT_FALSE(send(2, 0));
    for (int round = 0; round < 128 && send(1, received[1]); ++round) ASSERT_EQ(receive(), 1);
    EXPECT_FALSE(send(1, received[1], reader().largest_message()));
    EXPECT_EQ(receive(), -1);
    job.pages_left = SIZE_MAX;
    exchange(2);
    for (int round = 0; round < 200; ++round) exchange(1, 1000);
}

TEST_F(NodeRings, AShortageThatLastsIsAnError) {
    Rings impatient(job.host(1), ring_size, std::chrono::seconds(0));
    Rings::SendRing ring = impatient.open_to(0);
    job.pages_left = 0;
    EXPECT_THROW(impatient.send(ring, 0, {}), mca::HostFailure);
}

TEST_F(NodeRings, AnEmptyPollReadsOnlyTheRingsOfRecentWriters) {
    EXPECT_EQ(reader().polled_rings(), 0);
    for (int round = 0; round < 3; ++round) {
        exchange_with_all();
        EXPECT_TRUE(poll_until_all_are_dropped());
        exchange(3);
        exchange(ranks - 1);
        EXPECT_EQ(reader().polled_rings(), 2);
    }
}

TEST_F(NodeRings, ABusyWriterIsNotAskedToAnnounceItselfWhileOthersAreDropped) {
    exchange_with_all();
    ASSERT_TRUE(poll_until_all_are_dropped());
    exchange(1);
    exchange(2);
    int requests = 0;
    EXPECT_TRUE(poll_until([&] {
        if (writer(1).ring.try_write(received[1], {}) && writer(1).ring.take_announcement_request()) ++requests;
        receive();
        return reader().polled_rings() == 1;
    }));
    EXPECT_EQ(requests, 0);
}

TEST_F(NodeRings, AMessageArrivesEvenIfItsWriterHasMissedTheRequestToAnnounceIt) {
    exchange_with_all();
    ASSERT_TRUE(poll_until([&] { return writer(5).ring.take_announcement_request(); }));
    ASSERT_TRUE(writer(5).ring.try_write(1, {}));
    EXPECT_EQ(receive(), 5);

    ASSERT_TRUE(poll_until_all_are_dropped());
    ASSERT_TRUE(writer(5).ring.try_write(2, {}));
    EXPECT_TRUE(poll_until([&] { return received[5] == 3; }));
}

TEST_F(NodeRings, AWriterThatKeepsItsRingFullDoesNotStarveANewOne) {
    exchange(1);
    for (std::uint64_t tag = 1; send(1, tag);) ++tag;
    ASSERT_TRUE(send(2, 0));
    EXPECT_THAT((std::array{receive(), receive()}), testing::UnorderedElementsAre(1, 2));
}

TEST_F(NodeRings, TheFirstPollAfterASendFindsItWhateverTheReviewsHaveDone) {
    exchange_with_all();
    std::minstd_rand random(1);
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
    do {
        exchange(static_cast<int>(random() % ranks));
        for (auto polls = random() % 500; polls > 0; --polls) ASSERT_EQ(receive(), -1);
    } while (std::chrono::steady_clock::now() < end);
}

TEST_F(NodeRings, WritersOnOtherThreadsLoseNothingWhileTheirRingsAreDroppedAndAnnounced) {
    constexpr std::uint64_t rounds = 20;
    std::atomic<std::uint64_t> begun = 0;
    const auto write = [&](const std::stop_token& stop, int first) {
        for (std::uint64_t round = 0; round < rounds; ++round) {
            while (begun <= round && !stop.stop_requested()) std::this_thread::yield();
            for (int rank = first; rank < ranks; rank += 2) EXPECT_TRUE(send(rank, round, 10 * round));
        }
    };
    const std::jthread even(write, 0);
    const std::jthread odd(write, 1);
    while (++begun <= rounds) {
        ASSERT_TRUE(poll_until([&] {
            return std::ranges::count_if(received, [&](const auto& one) { return one.second == begun; }) == ranks;
        }));
        ASSERT_TRUE(poll_until([&] { return reader().polled_rings() < ranks; }));
    }
}

}  // namespace
}  // namespace tenon::shm
