// How the transport tcp makes, refuses and ends connections.
#include "test/components/tcp_job.hpp"
#include "test/support/expectations.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

namespace tenon::tcp {
namespace {

using network::Socket;

const network::Interface loopback{"lo", network::Address::parse("127.0.0.1").value(), true};

Socket::Deadline in_a_while() { return std::chrono::steady_clock::now() + std::chrono::seconds(30); }

long open_descriptors() { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")); }

Socket connect_and_write(const Socket::Target& target, utils::Bytes bytes) {
    Socket socket = Socket::start_connecting(loopback, target);
    EXPECT_EQ(socket.write(bytes, in_a_while()), 0);
    return socket;
}

bool is_closed(const Socket& socket) {
    std::array<std::byte, 64> bytes{};
    std::span<std::byte> rest = bytes;
    return socket.read_some(rest) != 0;
}

TEST(TcpConnections, RanksThatAllBeginAtOnceKeepOneConnectionForEachPairAndAllTheirMessages) {
    constexpr int ranks = 4;
    TcpJob job(ranks);
    const long before = open_descriptors();
    for (int pair = 0; pair < ranks * ranks; ++pair) {
        if (pair / ranks != pair % ranks) {
            ASSERT_FALSE(job.try_send(pair / ranks, pair % ranks, 0));
        }
    }
    for (std::uint64_t number = 0; number < 3; ++number) {
        for (int pair = 0; pair < ranks * ranks; ++pair)
            ASSERT_TRUE(job.send(pair / ranks, pair % ranks, number, std::to_string(pair / ranks)));
    }
    ASSERT_TRUE(job.poll_until([&] {
        return std::ranges::all_of(job.inboxes, [](const auto& inbox) { return inbox.size() == 3 * ranks; }) &&
               open_descriptors() == before + ranks * (ranks - 1);
    }));
    for (const TcpJob::Messages& inbox : job.inboxes) {
        std::map<std::string, std::uint64_t> next;
        for (const auto& [number, source] : inbox) EXPECT_EQ(number, next[source]++);
    }
    EXPECT_EQ(job.host.loss(), "");
}

TEST(TcpConnections, OneWithoutTheTokenIsClosedUnreadAndSilentOnesHoldNothingUp) {
    TcpJob job(2);
    std::vector<Socket> silent;
    silent.reserve(100);
    for (int count = 0; count < 100; ++count) silent.push_back(connect_and_write(job.address_of(0), bytes_in("*")));
    struct {
        Hello hello{.token = 43, .source = 1, .target = 0};
        FrameHeader message{.word = 666};
    } const foreign;
    const Socket stranger = connect_and_write(job.address_of(0), utils::bytes_of(foreign));
    const Socket browser = connect_and_write(job.address_of(0), bytes_in("GET / HTTP/1.1\r\n\r\n"));

    ASSERT_TRUE(job.send(1, 0, 7, "mine"));
    ASSERT_TRUE(job.poll_until([&] { return !job.inbox(0).empty() && is_closed(stranger) && is_closed(browser); }));
    ASSERT_TRUE(job.poll_until([&] { return std::ranges::all_of(silent, is_closed); }));
    EXPECT_EQ(job.inbox(0), (TcpJob::Messages{{7, "mine"}}));
    EXPECT_EQ(job.host.loss(), "");
}

TEST(TcpConnections, OneThatIsClosedWithoutAnAnswerIsTriedAgain) {
    TcpJob job(2);
    const Socket::Target target = job.address_of(1);
    job.take(1).reset();
    const Socket listener = Socket::listen_on(loopback, {target.port, target.port});
    ASSERT_FALSE(job.try_send(0, 1, 7, "late"));
    Socket accepted;
    for (int attempt = 0; attempt < 3; ++attempt) {
        accepted = {};
        ASSERT_TRUE(job.poll_until([&] { return static_cast<bool>(accepted = listener.accept()); }));
    }
    const Hello answer{.token = 42, .type = Hello::Type::accept, .source = 1};
    ASSERT_EQ(accepted.write(utils::bytes_of(answer), in_a_while()), 0);
    ASSERT_TRUE(job.send(0, 1, 7, "late"));
    std::string seen(sizeof(Hello) + FrameHeader::short_size + 4, ' ');
    std::span<std::byte> rest = room_in(seen);
    ASSERT_TRUE(job.poll_until([&] { return accepted.read_some(rest) != 0 || rest.empty(); }));
    EXPECT_THAT(seen, testing::EndsWith("late"));
}

TEST(TcpConnections, APortThatAlwaysClosesThemIsNamedAsAnothersAtOnce) {
    TcpJob job(2);
    const Socket::Target target = job.address_of(1);
    job.take(1).reset();
    const Socket listener = Socket::listen_on(loopback, {target.port, target.port});
    ASSERT_FALSE(job.try_send(0, 1, 7));
    ASSERT_TRUE(job.poll_until([&] { return !listener.accept() && !job.host.loss().empty(); }));
    EXPECT_THAT(job.host.loss(), test::says("cannot reach rank 1", "another job or program answers at its port"));
}

TEST(TcpConnections, ClosingLosesNoMessageEvenWithInputUnreadAndAFullSocket) {
    TcpJob job(2);
    ASSERT_TRUE(job.connect(0, 1));
    ASSERT_TRUE(job.send(1, 0, 0, "never read"));
    const std::string text(50'000, 'x');
    std::size_t sent = 0;
    while (job.try_send(0, 1, sent, text)) ++sent;
    const std::jthread closing([transport = job.take(0)]() mutable { transport.reset(); });
    ASSERT_TRUE(job.poll_until([&] { return job.inbox(1).size() == sent; }));
    EXPECT_EQ(job.inbox(1).back(), std::pair(std::uint64_t{sent - 1}, text));
}

TEST(TcpConnections, APeerThatIsGoneIsReportedWithoutSigpipeThoughItsChildLives) {
    TcpJob job(2);
    ASSERT_TRUE(job.connect(0, 1));
    const pid_t child = ::fork();
    if (child == 0) ::_exit(::pause());
    job.take(1).reset();
    EXPECT_TRUE(job.poll_until([&] { return job.try_send(0, 1, 0, "anyone?") && job.host.lost_rank == 1; }));
    EXPECT_THAT(job.host.loss(), test::says("rank 0 on ", "(lo, 127.0.0.1) cannot reach rank 1 on "));
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
}

TEST(TcpConnections, ListenersKeepToTheRangeOfPorts) {
    const std::int64_t taken = TcpJob(1).address_of(0).port % 2000 + 20'000;
    const Socket other = Socket::listen_on(loopback, {taken, taken + 1000});
    TcpJob job(3, {{"transport_port_min", other.port()}, {"transport_port_max", other.port() + 1000}});
    std::set<int> ports;
    for (int rank = 0; rank < 3; ++rank) ports.insert(job.address_of(rank).port);
    EXPECT_THAT(ports, testing::AllOf(testing::SizeIs(3), testing::Each(testing::Gt(other.port())),
                                      testing::Each(testing::Le(other.port() + 1000))));
    EXPECT_TRUE(job.connect(2, 0));
    const auto failure_with = [](std::int64_t min, std::int64_t max) {
        return test::thrown_by<std::runtime_error>(
            [&] { TcpJob(1, {{"transport_port_min", min}, {"transport_port_max", max}}).poll(0); });
    };
    EXPECT_THAT(failure_with(other.port(), other.port()), test::says("cannot listen on lo", "all ports", "are in use"));
    EXPECT_THAT(failure_with(5001, 5000), test::says("there is no port from transport_port_min (5001)"));
}

}  // namespace
}  // namespace tenon::tcp
