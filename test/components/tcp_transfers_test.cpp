// How the transport tcp moves data, and what it lets a peer reach.
#include "test/components/tcp_job.hpp"
#include "test/support/expectations.hpp"

#include <gmock/gmock.h>

#include <random>
#include <thread>

namespace tenon::tcp {
namespace {

std::string random_text(std::mt19937& random, std::size_t size) {
    std::string text(size, ' ');
    for (std::size_t at = 0; at < size; at += 1 + size / 5000) text[at] = static_cast<char>(random());
    return text;
}

/// Memory of rank 1 that rank 0 has attached.
struct Exposed {
    Exposed(TcpJob& its_job, std::span<std::byte> memory) : job(its_job) {
        region.address = memory.data();
        region.size = memory.size();
        job[1].register_region(region);
        remote = job[0].attach(job.peer(0, 1), {static_cast<const std::byte*>(region.key), region.key_size});
    }
    Exposed(const Exposed&) = delete;
    Exposed& operator=(const Exposed&) = delete;
    ~Exposed() { Transport::detach(remote); }

    TcpJob& job;
    tenon_region region{};
    tenon_remote remote{};
};

TEST(TcpTransfers, AMessageOvertakesALargePutAndAFlushDoesNot) {
    const std::string source(std::size_t{16} << 20, 'x');
    std::string target(source.size(), '.');
    Done put;
    Done flush;
    TcpJob job(2);
    ASSERT_TRUE(job.connect(0, 1));
    const Exposed exposed(job, room_in(target));
    job[0].put(exposed.remote, 0, bytes_in(source), put);
    job[0].flush(nullptr, flush);
    ASSERT_TRUE(job.send(0, 1, 7));
    ASSERT_TRUE(job.poll_until([&] { return !job.inbox(1).empty(); }));
    EXPECT_LE(target.find('.'), source.size() / 8);
    ASSERT_TRUE(job.poll_until([&] { return flush.calls == 1; }));
    EXPECT_EQ(put.calls, 1);
    EXPECT_TRUE(target == source);
}

TEST(TcpTransfers, ClosingInTheMiddleOfAPutLosesNoMessageAndCompletesNothing) {
    auto source = std::make_unique<std::string>(std::size_t{16} << 20, 'x');
    std::string target(source->size(), '.');
    Done put;
    TcpJob job(2);
    ASSERT_TRUE(job.connect(0, 1));
    const Exposed exposed(job, room_in(target));
    job[0].put(exposed.remote, 0, bytes_in(*source), put);
    ASSERT_TRUE(job.try_send(0, 1, 7));
    job[0].halt();
    source.reset();
    const std::jthread closing([transport = job.take(0)]() mutable { transport.reset(); });
    EXPECT_TRUE(job.poll_until([&] { return !job.inbox(1).empty(); }));
    EXPECT_EQ(put.calls, 0);
}

TEST(TcpTransfers, AnAccessOutsideARegionOrAfterItsEndFailsTheJobAndTouchesNothing) {
    for (const std::string fault : {"put beyond", "get beyond", "wrapping offset", "deregistered"}) {
        std::string memory(300, '.');
        std::string local(100, 'x');
        Done done;
        TcpJob job(2);
        Exposed exposed(job, room_in(memory).subspan(100, 100));
        if (fault == "deregistered") job[1].deregister_region(exposed.region);
        const std::uint64_t offset = fault == "deregistered" ? 0 : fault == "wrapping offset" ? UINT64_MAX - 49 : 1;
        fault == "get beyond" ? job[0].get(exposed.remote, offset, room_in(local), done)
                              : job[0].put(exposed.remote, offset, bytes_in(local), done);
        ASSERT_TRUE(job.poll_until([&] { return !job.host.loss().empty(); })) << fault;
        EXPECT_THAT(job.host.loss(), test::says("rank 0 sent a put or get"));
        EXPECT_EQ(memory + local, std::string(300, '.') + std::string(100, 'x')) << fault;
    }
}

/// One `send_data` and its `receive_data`. Either side may cancel, and then frees its buffer.
struct DataMove {
    bool is_announced;
    std::string expected;
    std::unique_ptr<std::string> source = std::make_unique<std::string>(expected);
    std::unique_ptr<std::string> target = std::make_unique<std::string>(expected.size(), '-');
    Done sent = {};
    Done received = {};
    int calls_when_cancelled = 0;
};

/// Rank 0 sends, and rank 1 receives.
void move_at_random(TcpJob& job, DataMove& move, std::uint64_t id, std::mt19937& random) {
    const auto poll_a_little = [&] {
        for (auto polls = random() % 4; polls > 0; --polls) job.poll(static_cast<int>(random() % 2));
    };
    const auto post = [&] {
        job[1].receive_data(job.peer(1, 0), id, room_in(*move.target).data(), move.target->size(), &move.received);
    };
    const tenon_message announcement{0, id, "hi", 2};
    if (!move.is_announced) post();
    job[0].send_data(job.peer(0, 1), move.is_announced ? &announcement : nullptr, id, bytes_in(*move.source),
                     move.sent);
    poll_a_little();
    if (random() % 5 == 0) {
        job[0].cancel_data(job.peer(0, 1), move.sent);
        move.source->assign(move.source->size(), '!');
        move.source.reset();
        move.calls_when_cancelled += move.sent.calls;
    }
    if (move.is_announced) {
        ASSERT_TRUE(job.poll_until([&] { return !job.inbox(1).empty(); }));
        EXPECT_EQ(std::exchange(job.inbox(1), {}), (TcpJob::Messages{{id, "hi"}}));
        poll_a_little();
        post();
    }
    poll_a_little();
    if (random() % 5 == 0 || (!move.source && !move.is_announced)) {
        job[1].cancel_data(job.peer(1, 0), move.received);
        move.target.reset();
        move.calls_when_cancelled += move.received.calls;
    }
}

TEST(TcpTransfers, DataArrivesWheneverItsReceiveIsPostedAndWhateverElseIsCancelled) {
    for (const int links : {1, 3}) {
        std::mt19937 random(static_cast<unsigned>(links));
        std::deque<DataMove> moves;
        TcpJob job(2, {{"transport_links", links}});
        for (std::uint64_t id = 0; id < 80; ++id) {
            const bool is_announced = random() % 2 == 0;
            const std::size_t most = (is_announced ? largest_announced : 16 * chunk_size) >> random() % 3 * 6;
            move_at_random(job, moves.emplace_back(is_announced, random_text(random, 1 + random() % most)), id, random);
        }
        for (const DataMove& move : moves) {
            ASSERT_TRUE(job.poll_until(
                [&] { return (!move.source || move.sent.calls == 1) && (!move.target || move.received.calls == 1); }));
            EXPECT_TRUE(!move.target || *move.target == move.expected);
        }
        for (const DataMove& move : moves) {
            EXPECT_EQ((move.source ? 0 : move.sent.calls.load()) + (move.target ? 0 : move.received.calls.load()),
                      move.calls_when_cancelled);
        }
        EXPECT_EQ(job.host.loss(), "");
    }
}

}  // namespace
}  // namespace tenon::tcp
