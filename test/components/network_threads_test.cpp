// What the threads of one rank may wait for in a network transport. The ranks are transports in this process, on a mock
// rail.
#include "components/common/network/transport.hpp"
#include "test/components/fake_job.hpp"
#include "test/components/mock_rail.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <chrono>
#include <future>
#include <thread>

namespace tenon::network {
namespace {

struct CountedCompletion : tenon_completion {
    CountedCompletion()
        : tenon_completion{[](tenon_completion* self, tenon_status /*status*/) {
              ++static_cast<CountedCompletion*>(self)->calls;
          }} {}

    std::atomic<int> calls = 0;
};

/// Rank 0 is under test. Each other rank has one registered word.
class NetworkThreads : public testing::Test {
protected:
    static constexpr int ranks = 4;

    struct Rank {
        Rank(mca::Host host, tenon_transport_traits traits)
            : transport(host, traits, [this](const Rail::Setup& setup) {
                  auto made = std::make_unique<MockRail>(setup);
                  rail = made.get();
                  return made;
              }) {
            transport.register_region(region);
        }
        Rank(const Rank&) = delete;
        Rank& operator=(const Rank&) = delete;
        ~Rank() {
            Transport::detach(remote);
            transport.deregister_region(region);
        }

        std::uint64_t word = 0;
        tenon_region region{&word, sizeof word, nullptr, nullptr, 0};
        tenon_remote remote{};  // rank 0's attachment of `region`
        MockRail* rail = nullptr;
        std::mutex receiving;  // guards `received`, and makes one thread receive at a time
        std::map<int, std::uint64_t> received;
        Transport transport;
    };

    void open(std::chrono::nanoseconds connect_timeout = std::chrono::hours(1)) {
        job.parameters = {{"transport_links", 1},
                          {"transport_message_size", 1024},
                          {"transport_pool_size", 1 << 20},
                          {"transport_piece_size", 1 << 20},
                          {"transport_connect_timeout", connect_timeout.count()}};
        for (int rank = 0; rank < ranks; ++rank) all.emplace_back(job.host(rank), tenon_transport_traits{});
    }

    Rank& at(int rank) { return all.at(static_cast<std::size_t>(rank)); }
    Transport& own() { return at(0).transport; }

    void hold(const std::string& held_call, int held_rank) {
        at(0).rail->on_call = [=, this](const std::string& call, int rank) {
            if (call == held_call && rank == held_rank) gate.pass();
        };
    }

    const tenon_remote& remote(int rank) {
        Rank& peer = at(rank);
        const utils::Bytes key(static_cast<const std::byte*>(peer.region.key), peer.region.key_size);
        if (peer.remote.handle == nullptr) peer.remote = own().attach(own().connect(rank), key);
        return peer.remote;
    }

    bool send(int from, int to, std::uint64_t tag) {
        return at(from).transport.send(at(from).transport.connect(to), tag, {});
    }

    /// Polls once, and returns how many messages have come from `source`. A source's tags must count from 0.
    std::uint64_t poll(int rank, int source = -1) {
        Rank& receiver = at(rank);
        const std::scoped_lock lock(receiver.receiving);
        if (tenon_message message{}; receiver.transport.receive(message) == TENON_OK) {
            EXPECT_EQ(message.tag, receiver.received[message.source]++);
            receiver.transport.consume();
        }
        return receiver.received[source];
    }

    void await(const CountedCompletion& completion) {
        EXPECT_TRUE(eventually([&] {
            poll(0);
            return completion.calls == 1;
        }));
    }

    template <class Start>
    void complete(Start start) {
        CountedCompletion completion;
        tenon_status status = TENON_RETRY;
        ASSERT_TRUE(eventually([&] {
            status = start(completion);
            if (status == TENON_RETRY) poll(0);
            return status != TENON_RETRY;
        }));
        if (status != TENON_OK) await(completion);
    }

    void put(int rank, std::uint64_t value) {
        complete([&](auto& done) { return own().put(remote(rank), 0, utils::bytes_of(value), done); });
    }
    std::uint64_t get(int rank) {
        std::uint64_t value = 0;
        complete(
            [&](auto& done) { return own().get(remote(rank), 0, std::as_writable_bytes(std::span(&value, 1)), done); });
        return value;
    }
    void flush(Transport::Endpoint* or_all) {
        complete([&](auto& done) { return own().flush(or_all, done); });
    }

    void deliver(int from, int to, std::uint64_t tag) {
        ASSERT_TRUE(send(from, to, tag));
        EXPECT_TRUE(eventually([&] {
            poll(from);
            return poll(to, from) > tag;
        }));
    }

    /// Completes each kind of operation with the rank. `round` counts from 0.
    void use(int rank, std::uint64_t round = 0, bool flushes_all = false) {
        deliver(0, rank, round);
        deliver(rank, 0, round);
        put(rank, round + 7);
        flush(flushes_all ? nullptr : &own().connect(rank));
        EXPECT_EQ(at(rank).word, round + 7);
        EXPECT_EQ(get(rank), round + 7);
    }

    Gate gate;
    test::FakeJob job{ranks};
    std::deque<Rank> all;
};

class HeldInTheRail : public NetworkThreads, public testing::WithParamInterface<std::string> {};

TEST_P(HeldInTheRail, AThreadThatIsHeldForOnePeerDelaysNothingElse) {
    open();
    hold(GetParam(), 1);
    CountedCompletion got;
    std::uint64_t value = 5;
    const auto bytes = std::as_writable_bytes(std::span(&value, 1));
    std::jthread held([&] {
        if (GetParam() == "put") {
            EXPECT_EQ(own().put(remote(1), 0, bytes, got), TENON_OK);
        } else if (GetParam() == "get") {
            EXPECT_EQ(own().get(remote(1), 0, bytes, got), TENON_PENDING);
        } else {
            EXPECT_TRUE(send(0, 1, 0));
        }
    });
    ASSERT_TRUE(gate.await_thread());
    use(2);
    deliver(1, 0, 0);
    deliver(0, 0, 0);
    int descriptor = -1;
    EXPECT_EQ(own().prepare_sleep(descriptor), TENON_DECLINED) << "no descriptor signals that the thread has left";
    gate.open();
    held.join();

    if (GetParam() == "get") await(got);
    flush(nullptr);
    if (GetParam() == "send") {
        EXPECT_TRUE(eventually([&] { return poll(1, 0) == 1; }));
    } else {
        EXPECT_EQ(at(1).word, value);
    }
}

INSTANTIATE_TEST_SUITE_P(Calls, HeldInTheRail, testing::Values("send", "put", "get"),
                         [](const auto& call) { return call.param; });

TEST_F(NetworkThreads, AThreadThatIsHeldWhileItConnectsDelaysNoOtherPeer) {
    open();
    hold("connect", 1);
    const std::jthread held([&] { EXPECT_TRUE(send(0, 1, 0)); });
    ASSERT_TRUE(gate.await_thread());
    deliver(1, 0, 0);
    use(2, 0, true);
    gate.open();
}

TEST_F(NetworkThreads, AThreadThatIsHeldWhileItRegistersDelaysNoTraffic) {
    open();
    hold("register", -1);
    const std::jthread held([&] {
        tenon_region region = at(0).region;
        own().register_region(region);
        own().deregister_region(region);
    });
    ASSERT_TRUE(gate.await_thread());
    use(2);
    gate.open();
}

TEST_F(NetworkThreads, OperationsStartWhileThePollingThreadIsHeld) {
    open();
    hold("progress", -1);
    const std::jthread held([&] { poll(0); });
    ASSERT_TRUE(gate.await_thread());
    EXPECT_TRUE(send(0, 1, 0));
    put(1, 5);
    CountedCompletion flushed;
    EXPECT_EQ(own().flush(&own().connect(1), flushed), TENON_PENDING);
    gate.open();
    await(flushed);
    EXPECT_EQ(at(1).word, 5);
}

TEST_F(NetworkThreads, TrafficGoesOnWhileTheHostFindsOutWhetherASilentRankIsStopped) {
    std::atomic<bool> is_stopped = true;
    job.may_be_stopped = [&](int rank) {
        if (rank == 1) gate.pass();
        return rank != 1 || is_stopped;
    };
    open(std::chrono::milliseconds(1));
    ASSERT_TRUE(send(0, 1, 0));
    const std::jthread poller([&](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::microseconds(100))) poll(0);
    });
    ASSERT_TRUE(gate.await_thread());
    use(2);
    EXPECT_EQ(job.lost_rank, -1);
    is_stopped = false;
    gate.open();
    EXPECT_TRUE(eventually([&] { return job.lost_rank == 1; }));
    for (Rank& rank : all) rank.transport.halt();  // no query outlives `is_stopped`
}

TEST_F(NetworkThreads, APeerWithNoRoomDelaysOnlyItsOwnOperationsAndAFlushOfAll) {
    open();
    at(0).rail->full_for = 1;
    put(1, 5);
    put(3, 6);
    CountedCompletion flushed;
    ASSERT_EQ(own().flush(nullptr, flushed), TENON_PENDING);
    use(2);
    int descriptor = -1;
    EXPECT_EQ(own().prepare_sleep(descriptor), TENON_DECLINED);
    EXPECT_EQ(at(3).word, 6);
    EXPECT_EQ(flushed.calls, 0);
    at(0).rail->full_for = -1;
    await(flushed);
    EXPECT_EQ(at(1).word, 5);
    EXPECT_EQ(own().prepare_sleep(descriptor), TENON_OK);
}

TEST_F(NetworkThreads, AFlushOfAllVisitsNoPeerThatItHasFoundFlushedBefore) {
    open();
    use(1);
    flush(nullptr);
    hold("send", 1);
    const std::jthread held([&] { EXPECT_TRUE(send(0, 1, 1)); });
    ASSERT_TRUE(gate.await_thread());
    use(2, 0, true);
    gate.open();
}

TEST_F(NetworkThreads, HaltWaitsForAThreadInTheRailAndThenNothingStartsOrCompletes) {
    open();
    hold("get", 2);
    CountedCompletion completion;
    std::uint64_t value = 0;
    const auto bytes = std::as_writable_bytes(std::span(&value, 1));
    remote(1);
    std::jthread held([&] { EXPECT_EQ(own().get(remote(2), 0, bytes, completion), TENON_PENDING); });
    ASSERT_TRUE(gate.await_thread());
    std::jthread halting([&] { own().halt(); });
    EXPECT_TRUE(eventually([&] { return own().flush(&own().connect(1), completion) == TENON_RETRY; }));
    EXPECT_FALSE(at(0).rail->is_halted);
    gate.open();
    halting.join();

    EXPECT_TRUE(at(0).rail->is_halted);
    EXPECT_FALSE(send(0, 3, 0));
    EXPECT_EQ(own().put(remote(1), 0, bytes, completion), TENON_RETRY);
    EXPECT_EQ(own().flush(nullptr, completion), TENON_RETRY);
    poll(0);
    EXPECT_EQ(completion.calls, 0);
}

TEST_F(NetworkThreads, ThreadsThatEachUseOnePeerGetTheirOwnResults) {
    open();
    std::vector<std::jthread> threads;
    for (int rank = 1; rank < ranks; ++rank) {
        threads.emplace_back([this, rank] {
            int descriptor = -1;
            for (std::uint64_t round = 0; round < 200; ++round) {
                use(rank, round, round % 2 == 0);
                own().prepare_sleep(descriptor);
            }
        });
    }
}

}  // namespace
}  // namespace tenon::network
