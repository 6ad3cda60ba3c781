#include "test/api/job_test.hpp"

#include <atomic>
#include <map>
#include <numeric>
#include <random>

namespace tenon::test {
namespace {

using Messages = JobTest;
using testing::Each;

std::string text_of(std::size_t length, int seed) {
    constexpr int period = 251;
    std::string text;
    for (int i = 0; i < period; ++i) text += static_cast<char>((i + seed) % period);
    while (text.size() < length) text += text;
    return text.substr(0, length);
}

TEST_F(Messages, StreamsBetweenAllPairsArriveWholeAndInOrder) {
    constexpr long count = 20'000;
    std::vector<long> next(static_cast<std::size_t>(size));
    long out_of_order = 0;
    const auto box = world.mailbox<long>([&](int from, long number) {
        if (next[static_cast<std::size_t>(from)]++ != number) ++out_of_order;
    });
    for (long number = 0; number < count; ++number) {
        for (int peer = 0; peer < size; ++peer) box.send(peer, number);
    }
    box.drain();
    EXPECT_THAT(next, Each(count));
    EXPECT_EQ(out_of_order, 0);
}

TEST_F(Messages, StringsOfAnyLengthKeepTheirOrder) {
    std::vector<std::size_t> lengths = {0, 1, 48, 49, 512, 513, 2048, 2049, 8192, 8193, 262'143, 262'144, 3'000'001, 0};
    std::mt19937 random(5);
    for (int i = 0; i < 300; ++i) lengths.push_back(random() % (i % 20 == 0 ? 40'000 : 100));
    std::size_t received = 0;
    const auto box = world.mailbox<std::string>([&](int from, const std::string& text) {
        EXPECT_TRUE(text == text_of(lengths.at(received), from)) << "message " << received;
        ++received;
    });
    for (const std::size_t length : lengths) box.send(right, text_of(length, rank));
    box.drain();
    EXPECT_EQ(received, lengths.size());
}

TEST_F(Messages, VectorsAndLargeValuesTravelAndMayBeMovedFrom) {
    using Page = std::array<int, 5000>;
    std::vector<std::vector<double>> kept;
    int page_sum = 0;
    const auto vectors =
        world.mailbox<std::vector<double>>([&](int, std::vector<double> values) { kept.push_back(std::move(values)); });
    const auto pages = world.mailbox<Page>([&](int, const Page& page) { page_sum += page.front() + page.back(); });
    const std::vector<std::vector<double>> sent = {{1.5, 2.5}, {}, std::vector<double>(100'000, 3.5), {4.5}};
    for (const auto& values : sent) vectors.send(right, values);
    Page page{1};
    page.back() = 2;
    pages.send(right, page);
    vectors.drain();
    pages.drain();
    EXPECT_TRUE(kept == sent);
    EXPECT_EQ(page_sum, 3);
}

TEST_F(Messages, SpansViewsAndCodecTypesTravelAsTheirContents) {
    using Table = std::map<std::string, std::vector<int>>;
    std::vector<std::vector<int>> lists;
    std::vector<Table> tables;
    std::string text;
    const auto spans = world.mailbox<std::span<const int>>(
        [&](int, std::span<const int> numbers) { lists.emplace_back(numbers.begin(), numbers.end()); });
    const auto vectors =
        world.mailbox<std::vector<int>>([&](int, const std::vector<int>& one) { lists.push_back(one); });
    const auto views = world.mailbox<std::string_view>([&](int, std::string_view view) { text += view; });
    const auto encoded = world.mailbox<Table>([&](int, Table table) { tables.push_back(std::move(table)); });
    std::vector<int> numbers(100'000);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::vector<Table> sent = {{}, {{"small", {1}}}, {{"large", numbers}, {"", {}}}};
    for (const std::size_t count : {std::size_t{0}, std::size_t{2}, numbers.size()})
        spans.send(right, std::span(numbers).first(count));
    spans.drain();
    vectors.send(right, std::span(numbers).subspan(5, 2));
    for (int i = 0; i < 100; ++i) views.send(right, std::string("ab"));
    for (const Table& table : sent) encoded.send(right, table);
    vectors.drain();
    views.drain();
    encoded.drain();
    EXPECT_TRUE(lists == (std::vector<std::vector<int>>{{}, {0, 1}, numbers, {5, 6}}));
    EXPECT_EQ(text.size(), 200U);
    EXPECT_TRUE(text.ends_with("abab"));
    EXPECT_TRUE(tables == sent);
}

TEST_F(Messages, DrainCoversWhatHandlersSend) {
    long handled = 0;
    Mailbox<int> box;
    box = world.mailbox<int>([&](int, int depth) {
        ++handled;
        if (depth == 0) return;
        box.send(right, depth - 1);
        box.send(left, depth - 1);
    });
    box.send(right, 14);
    box.drain();
    EXPECT_EQ(world.allreduce(handled, sum), size * ((1L << 15) - 1));
}

TEST_F(Messages, AHandlersLargeSendsNeverBlock) {
    int replies = 0;
    Mailbox<std::string> box;
    box = world.mailbox<std::string>([&](int from, const std::string& text) {
        for (int i = 0; text.empty() && i < 8; ++i) box.send(from, text_of(400'000, i));
        if (!text.empty() && text == text_of(400'000, replies)) ++replies;
    });
    box.send(right, "");
    box.drain();
    EXPECT_EQ(replies, 8);
}

TEST_F(Messages, WhatIsSentAfterADrainIsNotHandledInsideIt) {
    int round = 0;
    int on_time = 0;
    const auto box = world.mailbox<int>([&](int, int sent_in) { on_time += sent_in == round ? 1 : 0; });
    for (; round < 300; ++round) {
        for (int peer = 0; peer < size; ++peer) box.send(peer, round);
        box.drain();
    }
    EXPECT_EQ(on_time, 300 * size);
}

TEST_F(Messages, NorIsWhatIsSentToAnotherMailbox) {
    int round = 0;
    int on_time = 0;
    const auto drained = world.mailbox<int>([](int, int) {});
    const auto other = world.mailbox<int>([&](int, int sent_in) { on_time += sent_in <= round ? 1 : 0; });
    for (; round < 100; ++round) {
        other.send(right, round);
        drained.drain();
    }
    other.drain();
    EXPECT_EQ(on_time, 100);
}

TEST_F(Messages, AHandlerMayUseObjectsThatAreMadeAfterItsMailbox) {
    for (int round = 0; round < 40; ++round) {
        int replies = 0;
        Mailbox<int> reply;
        Symmetric<int> cells;
        const auto request = world.mailbox<int>([&](int from, int) { reply.send(from, cells.get(rank, 0)); });
        if (round % 2 == 0) cells = world.allocate<int>(1);
        reply = world.mailbox<int>([&](int, int) { ++replies; });
        if (round % 2 != 0) cells = world.allocate<int>(1);
        for (int peer = 0; peer < size; ++peer) request.send(peer, 0);
        request.drain();
        reply.drain();
        EXPECT_EQ(replies, size);
    }
}

TEST_F(Messages, AHandlerMayOverwriteOrFreeTheMessageThatItsThreadIsSending) {
    for (const std::size_t length : {100'000U, 1'000'000U}) {
        std::string current;
        int whole = 0;
        const auto large = world.mailbox<std::string>([&](int, const std::string& text) {
            whole += text == text_of(length, whole) ? 1 : 0;
            std::string().swap(current);
        });
        const auto small = world.mailbox<int>([&](int, int) { std::ranges::fill(current, '?'); });
        for (int round = 0; round < 6; ++round) {
            small.send(left, 0);
            if (rank == round % size) std::this_thread::sleep_for(std::chrono::milliseconds(3));
            current = text_of(length, round);
            large.send(right, current);
        }
        large.drain();
        small.drain();
        EXPECT_EQ(whole, 6);
    }
}

TEST_F(Messages, ABatchLeavesWhileItsSenderIsBlockedElsewhere) {
    constexpr int count = 100;
    const auto seen = world.allocate<int>(1);
    int received = 0;
    const auto box = world.mailbox<int>([&](int, int) { ++received; });
    if (size == 1) GTEST_SKIP() << "the sender would be the receiver";
    for (int burst = 1; burst <= 3; ++burst) {
        if (rank == 0) {
            for (int i = 0; i < count; ++i) box.send(1, i);
            EXPECT_TRUE(eventually([&] { return seen.get(0, 0) == burst; }));
            std::this_thread::sleep_for(std::chrono::milliseconds(15));  // lets the flush timer thread go idle
        } else if (rank == 1) {
            runtime.wait_until([&] { return received == burst * count; });
            seen.put(0, 0, burst);
        }
    }
    box.drain();
}

TEST_F(Messages, ManyThreadsSendAndOnlyTheMakerHandles) {
    constexpr int threads = 3;
    constexpr int count = 5000;
    struct Note {
        std::size_t thread;
        int number;
    };
    std::array<int, threads> next{};
    const auto maker = std::this_thread::get_id();
    const auto box = world.mailbox<Note>([&](int, Note note) {
        if (std::this_thread::get_id() == maker && next.at(note.thread) == note.number) ++next.at(note.thread);
    });
    std::atomic<int> finished = 0;
    std::array<std::jthread, threads> senders;
    for (std::size_t thread = 0; thread < threads; ++thread) {
        senders.at(thread) = std::jthread([&, thread] {
            for (int number = 0; number < count; ++number) {
                box.send(right, {thread, number});
                if (number % 700 < 20) runtime.poll();
            }
            ++finished;
        });
    }
    runtime.wait_until([&] { return finished == threads; });
    box.drain();
    EXPECT_THAT(next, Each(count));
}

TEST_F(Messages, AMailboxMayLetAnyThreadHandle) {
    std::atomic<int> handled = 0;
    const auto box = world.mailbox<int>([&](int, int) { ++handled; }, {.any_thread = true});
    std::jthread([&] {
        for (int i = 0; i < 1000; ++i) box.send(right, i);
        box.drain();
    }).join();
    EXPECT_EQ(handled, 1000);
}

TEST_F(Messages, ABlockingCallInAHandlerThrows) {
    const auto cells = world.allocate<int>(1);
    std::vector<std::string> errors;
    Mailbox<int> box;
    box = world.mailbox<int>([&](int, int) {
        errors = {thrown_by<UsageError>([&] { world.barrier(); }), thrown_by<UsageError>([&] { box.drain(); }),
                  thrown_by<UsageError>([&] { runtime.wait_until([] { return false; }); }),
                  thrown_by<UsageError>([&] { runtime.parallel_for(0, 1, [](int) {}); })};
        cells.add(right, 0, 1);
        runtime.poll();
    });
    box.send(right, 0);
    box.drain();
    EXPECT_THAT(errors, testing::AllOf(testing::SizeIs(4), Each(says("handler"))));
    world.barrier();
    EXPECT_EQ(cells.local()[0], 1);
}

TEST_F(Messages, AHandlersExceptionComesOutAndLosesNoMessage) {
    int handled = 0;
    const auto box = world.mailbox<int>([&](int, int number) {
        ++handled;
        if (number == 50) throw std::range_error("fifty");
    });
    std::vector<std::string> errors;
    const auto noting_errors = [&](auto action) {
        if (const std::string error = thrown_by<std::range_error>(action); error == "fifty") errors.push_back(error);
    };
    for (int number = 0; number < 100; ++number) noting_errors([&] { box.send(right, number); });
    noting_errors([&] { box.drain(); });
    EXPECT_EQ(errors.size(), 1U);
    EXPECT_EQ(handled, 100);
}

TEST_F(Messages, AMailboxMayBeDestroyedByItsOwnHandlerOrTheMomentItsMessageIsSeen) {
    for (int round = 0; round < 40; ++round) {
        auto box = std::make_unique<Mailbox<int>>();
        bool seen = false;
        *box = world.mailbox<int>([&, name = std::string(100, 'x')](int, int) {
            if (round % 2 == 0) box.reset();
            seen = name.size() == 100;
        });
        if (rank == 0) box->send(right, 0);
        runtime.wait_until([&] { return seen || (rank != 1 % size); });
    }
}

TEST_F(Messages, AMailboxMayBeDestroyedWhileTheSendThatWokeItsThreadIsStillReturning) {
    for (int round = 0; round < 100; ++round) {
        const int count = 1 + round % 4;
        int seen = 0;
        auto box = std::make_unique<Mailbox<int>>(world.mailbox<int>([&](int, int) { ++seen; }));
        const std::jthread sender([count, &mailbox = *box, own = rank] {
            for (int i = 0; i < count; ++i) mailbox.send(own, i);
        });
        runtime.wait_until([&] { return seen == count; });
        box.reset();
        EXPECT_EQ(world.allreduce(seen, min), count);
    }
}

TEST_F(Messages, ARankOutOfRangeOrAnEmptyMailboxThrows) {
    const auto box = world.mailbox<int>([](int, int) {});
    EXPECT_THAT(thrown_by<UsageError>([&] { box.send(size, 0); }), says("out of range"));
    EXPECT_THROW(box.send(-1, 0), UsageError);
    EXPECT_THAT(thrown_by<UsageError>([] { Mailbox<int>().send(0, 0); }), says("empty"));
    EXPECT_THROW(Mailbox<int>().drain(), UsageError);
}

}  // namespace
}  // namespace tenon::test
