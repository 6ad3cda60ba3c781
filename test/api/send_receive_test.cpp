#include "test/api/job_test.hpp"
#include "test/support/matching_model.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <numeric>
#include <random>

namespace tenon::test {
namespace {

class SendReceive : public JobTest {
protected:
    using Letters = std::vector<char>;

    /// Sizes at which a protocol may change: a ring's slot, a packet on the stack, the eager sizes, the transports'
    /// largest messages with and without the header, and several fragments.
    static constexpr std::array<std::size_t, 12> thresholds = {1,     32,    1008,   2032,   2048,   8192,
                                                               16384, 65520, 65'536, 66'544, 66'560, 200'000};

    static std::size_t size_near_a_threshold(std::mt19937& random) {
        const std::size_t threshold = thresholds.at(random() % thresholds.size());
        return threshold - 1 + random() % 3;
    }

    static Letters letters_of(std::size_t count, int seed) {
        Letters letters(count);
        for (std::size_t i = 0; i < std::min<std::size_t>(count, 251); ++i)
            letters[i] = static_cast<char>(i * 7 + static_cast<std::size_t>(seed));
        for (std::size_t done = 251; done < count; done *= 2)
            std::memcpy(&letters[done], letters.data(), std::min(done, count - done));
        return letters;
    }
};

// One rank receives, on two teams. All ranks draw the same script of posts and arrivals. The receiver asks for each
// message in turn and waits until it is there, so the order of events is known, and so is the right match of each.
class MatchingScript : public SendReceive {
protected:
    using Entry = MatchingModel::Entry;

    void run(unsigned seed) {
        random_.seed(seed);
        receiver_ = static_cast<int>(seed) % size;
        for (int step = 0; step < 40; ++step) {
            Entry entry{draw(2), draw(size), draw(3), ++last_id_};
            if (draw(4) < 1 + static_cast<int>(seed % 3)) {
                if (draw(3) == 0) entry.rank = any_rank;
                if (draw(3) == 0) entry.tag = any_tag;
                post(entry);
            } else {
                arrive(entry);
            }
        }
        while (!model_.messages.empty()) post({model_.messages.back().team, any_rank, any_tag, ++last_id_});
        while (!model_.receives.empty()) {
            const Entry& open = model_.receives.back();
            arrive({open.team, std::max(open.rank, 0), std::max(open.tag, 0), ++last_id_});
        }
        check();
    }

private:
    struct Receive {
        Letters buffer = Letters(thresholds.back() + 2, '?');
        Future<Status> future;
        Entry message{};
    };

    int draw(int choices) { return static_cast<int>(random_() % static_cast<unsigned>(choices)); }

    // The second team has the ranks in reverse.
    [[nodiscard]] const Team& team_of(const Entry& entry) const { return entry.team == 0 ? world : reversed_; }
    [[nodiscard]] int in_team(const Entry& entry, int in_world) const {
        return entry.team == 0 || in_world == any_rank ? in_world : last - in_world;
    }

    void post(const Entry& entry) {
        const std::optional<Entry> message = model_.post(entry);
        if (rank != receiver_) return;
        const std::optional<Status> seen = team_of(entry).try_probe(in_team(entry, entry.rank), entry.tag);
        EXPECT_EQ(seen.has_value(), message.has_value());
        if (seen && message) expect_describes(*seen, *message);
        Receive& receive = receives_[entry.id];
        receive.future = team_of(entry).receive_async(in_team(entry, entry.rank), receive.buffer, entry.tag);
        if (message) receive.message = *message;
    }

    void arrive(const Entry& entry) {
        const std::size_t count = counts_[entry.id] = size_near_a_threshold(random_);
        const std::optional<Entry> receive = model_.arrive(entry);
        int token = 0;
        if (rank == receiver_) control_.send(entry.rank, token);
        if (rank == entry.rank) {
            control_.receive(receiver_, token);
            const Letters& letters = sent_[entry.id] = letters_of(count, entry.id);
            sends_.push_back(team_of(entry).send_async(in_team(entry, receiver_), letters, entry.tag));
            control_.send(receiver_, token, 1);
        }
        if (rank != receiver_) return;
        control_.receive(entry.rank, token, 1);
        if (receive) receives_.at(receive->id).message = entry;
    }

    void expect_describes(const Status& status, const Entry& message) const {
        EXPECT_EQ(std::tuple(status.source, status.tag, status.count),
                  std::tuple(in_team(message, message.rank), message.tag, counts_.at(message.id)));
    }

    void check() {
        for (auto& [id, receive] : receives_) {
            expect_describes(receive.future.get(), receive.message);
            Letters expected = letters_of(counts_.at(receive.message.id), receive.message.id);
            expected.resize(receive.buffer.size(), '?');
            EXPECT_TRUE(receive.buffer == expected) << "receive " << id;
        }
        when_all(std::exchange(sends_, {})).get();
        receives_.clear();
        sent_.clear();
    }

    const Team reversed_ = world.split(0, -rank);
    const Team control_ = world.split(0);
    std::mt19937 random_{0};
    int receiver_ = 0;
    int last_id_ = 0;
    MatchingModel model_;
    std::map<int, std::size_t> counts_;  // these three by id
    std::map<int, Receive> receives_;
    std::map<int, Letters> sent_;
    std::vector<Future<void>> sends_;
};

TEST_F(MatchingScript, GoesAsTheModelSays) {
    for (unsigned seed = 1; seed <= 9; ++seed) {
        SCOPED_TRACE(seed);
        run(seed);
    }
}

// Each sending thread has a tag of its own, and the receiving threads compete for all messages. So each message must
// arrive once, and each receiving thread must see each sender's in order.
TEST_F(SendReceive, ThreadsThatCompeteForMessagesGetEachOnceAndInOrder) {
    constexpr int threads = 2;
    constexpr int count = 30;
    std::atomic<int> left_to_take = threads * count * size;
    std::vector<std::atomic<int>> taken(static_cast<std::size_t>(left_to_take.load()));
    const auto send_all = [&](int tag) {
        std::mt19937 random(static_cast<unsigned>(rank * threads + tag));
        for (int number = 0; number < count * size; ++number)
            world.send(number % size, letters_of(1 + size_near_a_threshold(random), number / size), tag);
    };
    const auto receive_some = [&] {
        std::map<int, int> latest;
        Letters buffer(thresholds.back() + 2);
        while (left_to_take-- > 0) {
            const Status status = world.receive(any_rank, buffer, any_tag);
            const int number = static_cast<unsigned char>(buffer[0]);
            const int sender = status.source * threads + status.tag;
            EXPECT_EQ(std::memcmp(buffer.data(), letters_of(status.count, number).data(), status.count), 0);
            EXPECT_LE(std::exchange(latest[sender], number + 1), number);
            ++taken.at(static_cast<std::size_t>(sender) * count + static_cast<std::size_t>(number));
        }
    };
    {
        std::vector<std::jthread> all;
        for (int thread = 0; thread < threads; ++thread) {
            all.emplace_back(send_all, thread);
            all.emplace_back(receive_some);
        }
    }
    EXPECT_TRUE(std::ranges::all_of(taken, [](const std::atomic<int>& times) { return times == 1; }));
}

TEST_F(SendReceive, ARingOfExchangesWorksAtEverySizeAndInAnyMemory) {
    const auto symmetric = world.allocate<char>(2 * thresholds.back());
    Letters ordinary(symmetric.size());
    for (const std::size_t count : thresholds) {
        for (const std::span<char> memory : {std::span(ordinary), symmetric.local()}) {
            std::ranges::copy(letters_of(count, rank), memory.begin());
            const Status status = world.send_receive(right, memory.first(count), 4, left, memory.last(count), 4);
            EXPECT_EQ(status.count, count);
            EXPECT_EQ(std::memcmp(memory.last(count).data(), letters_of(count, left).data(), count), 0) << count;
        }
    }
}

TEST_F(SendReceive, AProbeSizesTheBufferAndAValueNeedsNone) {
    for (const std::size_t count : {0U, 3U, 50'000U}) {
        const std::vector<double> values(count, rank);
        Future<void> sent = world.send_async(right, values, 7);
        const Status seen = world.probe(any_rank, any_tag);
        EXPECT_EQ(std::tuple(seen.source, seen.tag, seen.count), std::tuple(left, 7, count));
        std::vector<double> got(seen.count);
        world.receive(seen.source, got, seen.tag);
        EXPECT_TRUE(got == std::vector<double>(count, left));
        sent.get();
        world.barrier();
    }
    long value = -1;
    world.send(right, long{rank});
    EXPECT_EQ(world.receive(left, value).count, 1U);
    EXPECT_EQ(value, left);
    EXPECT_FALSE(world.try_probe(any_rank, any_tag));
}

TEST_F(SendReceive, AMessageThatDoesNotFitIsAnErrorThatShowsBothSidesAndTheNextOneArrives) {
    const std::string from = "rank " + std::to_string(left) + " sent ";
    for (const std::size_t count : {5U, 100'000U}) {
        const std::vector<int> sent(count, 1);
        std::vector<Future<void>> sends(3);
        for (Future<void>& send : sends) send = world.send_async(right, sent, 9);
        std::vector<int> small(4, 7);
        std::vector<float> other(count);
        EXPECT_THAT(thrown_by<UsageError>([&] { world.receive(left, small, 9); }),
                    says("longer", from + std::to_string(count) + " signed elements of 4 bytes with tag 9",
                         "into 4 signed elements"));
        EXPECT_THAT(thrown_by<UsageError>([&] { world.receive_async(any_rank, other, any_tag).get(); }),
                    says("another type", from, "signed elements", "floating-point elements of 4 bytes"));
        EXPECT_THAT(small, testing::Each(7));
        std::vector<int> fitting(count + 1);
        EXPECT_EQ(world.receive(left, fitting, 9).count, count);
        when_all(std::move(sends)).get();
    }
}

TEST_F(SendReceive, ManyMessagesMayBeReceivedLastFirst) {
    std::vector<int> numbers(3000);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::vector<Future<void>> sends;
    sends.reserve(numbers.size());
    for (const int& number : numbers) sends.push_back(world.send_async(right, std::span(&number, 1), number));
    int wrong = 0;
    for (int tag = numbers.back(); tag >= 0; --tag) {
        int number = -1;
        world.receive(left, number, tag);
        wrong += number == tag ? 0 : 1;
    }
    EXPECT_EQ(wrong, 0);
    when_all(std::move(sends)).get();
}

TEST_F(SendReceive, FuturesCanBeAwaitedPolledOrDropped) {
    const Letters sent = letters_of(100'000, 3);
    std::array<Letters, 3> got = {Letters(sent.size()), Letters(sent.size()), Letters(sent.size())};
    const auto await = [](const Team& team, int source, Letters& buffer) -> Future<std::size_t> {
        co_return (co_await team.receive_async(source, buffer)).count;
    };
    std::ignore = world.receive_async(left, std::span(got[0]).first(8));
    Future<std::size_t> awaited = await(world, left, got[1]);
    const Future<Status> polled = world.receive_async(left, got[2]);
    std::ignore = world.send_async(right, std::span(sent).first(8));
    world.send(right, sent);
    world.send(right, sent);
    while (!polled.ready()) {
    }
    EXPECT_EQ(awaited.get(), sent.size());
    EXPECT_TRUE(got[0][7] == sent[7] && got[1] == sent && got[2] == sent);
}

TEST_F(SendReceive, AReceiveGoesOnWhileItsRankIsBlockedElsewhere) {
    if (size == 1) GTEST_SKIP() << "the sender would be the receiver";
    const auto is_sent = world.allocate<int>(1);
    Letters buffer = letters_of(300'000, rank);
    if (rank == 0) {
        world.send(1, buffer);
        is_sent.put(1, 0, 1);
    } else if (rank == 1) {
        Future<Status> received = world.receive_async(0, buffer);
        EXPECT_TRUE(eventually([&] { return std::atomic_ref(is_sent.local()[0]).load() == 1; }));
        received.get();
        EXPECT_TRUE(buffer == letters_of(buffer.size(), 0));
    }
    world.barrier();
}

TEST_F(SendReceive, ABlockedSendOrReceiveServesHandlersAndCalls) {
    if (size == 1) GTEST_SKIP() << "the sender would be the receiver";
    const auto twice = world.procedure<int(int)>([](int number) { return 2 * number; });
    Letters buffer(200'000);
    if (rank == 0) {
        world.send(1, buffer);
        world.receive(1, buffer);
    } else if (rank == 1) {
        EXPECT_EQ(twice.call(0, 1).get(), 2);
        world.receive(0, buffer);
        EXPECT_EQ(twice.call(0, 2).get(), 4);
        world.send(0, buffer);
    }
    twice.drain();
}

TEST_F(SendReceive, BadArgumentsAreRefusedBeforeAnythingIsSent) {
    std::vector<int> data(4);
    const auto refusal = [](auto call) { return thrown_by<UsageError>(call); };
    EXPECT_THAT(refusal([&] { world.send(size, data); }), says("out of range"));
    EXPECT_THAT(refusal([&] { world.receive(-1, data); }), says("out of range"));
    EXPECT_THAT(refusal([&] { world.send(any_rank, data); }), says("any_rank"));
    EXPECT_THAT(refusal([&] { std::ignore = world.send_async(0, data, any_tag); }), says("any_tag"));
    EXPECT_THAT(refusal([&] { std::ignore = world.probe(0, -1); }), says("tag", "-1"));
    EXPECT_THAT(refusal([&] { world.send_receive(0, data, 0, 0, std::span(data).last(1), 0); }), says("overlap"));
    EXPECT_THAT(refusal([&] { Team().send(0, data); }), says("empty"));

    std::string in_handler;
    const auto box = world.mailbox<int>([&](int, int) { in_handler = refusal([&] { world.receive(0, data); }); });
    box.send(rank, 0);
    box.drain();
    EXPECT_THAT(in_handler, says("receive may block"));
    EXPECT_FALSE(world.try_probe(any_rank, any_tag));
}

}  // namespace
}  // namespace tenon::test
