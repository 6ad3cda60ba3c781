#include "test/api/job_test.hpp"

#include <atomic>
#include <numeric>

namespace tenon::test {
namespace {

/// It has no default constructor, and is not trivially copyable.
struct Person {
    Person(std::string its_name, int its_age) : name(std::move(its_name)), age(its_age) {}
    bool operator==(const Person&) const = default;

    std::string name;
    int age;
};

}  // namespace
}  // namespace tenon::test

template <>
struct tenon::Codec<tenon::test::Person> {
    static void write(Writer& out, const test::Person& person) { out.write(person.name, person.age); }
    static test::Person read(Reader& in) {
        test::Person person{in.read<std::string>(), in.read<int>()};
        if (person.age < 0) throw std::range_error("unborn");
        return person;
    }
};

namespace tenon::test {
namespace {

using Procedures = JobTest;

TEST_F(Procedures, ArgumentsAndResultsTravelWhole) {
    using Parcel =
        std::tuple<std::map<std::string, std::vector<Person>>, std::optional<std::pair<double, std::string>>>;
    const auto echo = world.procedure<Parcel(const Parcel&, std::string)>([&](Parcel parcel, const std::string& key) {
        std::get<0>(parcel)[key].emplace_back("", rank);
        return parcel;
    });
    Parcel parcel{{{"a", {{std::string("x\0y", 3), 1}}}, {"", {}}}, std::pair(0.5, "text")};
    Future<Parcel> answer = echo.call(right, parcel, "new");
    std::get<0>(parcel)["new"].emplace_back("", right);
    EXPECT_EQ(answer.get(), parcel);
    echo.drain();
}

TEST_F(Procedures, TheyMayHaveAnySize) {
    const auto reverse = world.procedure<std::vector<int>(std::vector<int>)>([](std::vector<int> values) {
        std::ranges::reverse(values);
        return values;
    });
    for (const std::size_t count : {0U, 1U, 500U, 2040U, 30'000U, 300'000U}) {
        std::vector<int> values(count);
        std::iota(values.begin(), values.end(), rank);
        EXPECT_TRUE(reverse.call(right, values).get() == std::vector(values.rbegin(), values.rend())) << count;
    }
    reverse.drain();
}

TEST_F(Procedures, AnExceptionComesBackWithItsMessageAndTheTeamsRank) {
    const Team reversed = world.split(0, -rank);
    const auto fails = reversed.procedure<Person(Person)>([](const Person& person) -> Person {
        if (person.age == 0) throw std::range_error("a: 100% {wrong}");
        if (person.age == 1) throw 1;
        return {"", -1};
    });
    try {
        fails.call(0, {"", 0}).get();
        ADD_FAILURE() << "nothing was thrown";
    } catch (const RemoteError& error) {
        EXPECT_EQ(error.rank(), 0);
        EXPECT_EQ(error.message(), "a: 100% {wrong}");
        EXPECT_THAT(error.what(), says("rank 0", "100% {wrong}"));
    }
    EXPECT_THAT(thrown_by<RemoteError>([&] { fails.call(last, {"", 1}).get(); }), says("not a std::exception"));
    EXPECT_THAT(thrown_by<RemoteError>([&] { fails.call(last, {"", -1}).get(); }), says("unborn"));
    EXPECT_EQ(thrown_by<std::range_error>([&] { fails.call(last, {"", 2}).get(); }), "unborn");
    fails.drain();
}

TEST_F(Procedures, AWrongRankOrAnEmptyHandleIsRefused) {
    const auto nothing = world.procedure<void()>([] {});
    EXPECT_THAT(thrown_by<UsageError>([&] { std::ignore = nothing.call(size); }), says("out of range"));
    EXPECT_THAT(thrown_by<UsageError>([] { std::ignore = Procedure<void()>().call(0); }), says("empty"));
}

TEST_F(Procedures, RanksThatDisagreeOnTheSignatureAllSeeBothSides) {
    if (size == 1) GTEST_SKIP() << "it takes two to disagree";
    const auto make = [&] {
        if (rank == last) return static_cast<void>(world.procedure<long(int)>([](int) { return 0L; }));
        std::ignore = world.procedure<int(int)>([](int) { return 0; });
    };
    EXPECT_THAT(thrown_by<UsageError>(make), says("rank 0 has int (int)", "has long (int)"));
}

TEST_F(Procedures, ACallMayBlockOnFurtherCallsToAnyDepth) {
    Procedure<long(int)> hop;
    hop = world.procedure<long(int)>([&](int hops) { return hops == 0 ? 0 : 1 + hop.call(right, hops - 1).get(); });
    EXPECT_EQ(hop.call(right, 300).get(), 300);
    hop.drain();
}

TEST_F(Procedures, ACoroutineKeepsItsArgumentsWhileItAwaitsThem) {
    Procedure<std::string(std::string, int)> spell;
    spell =
        world.procedure<std::string(std::string, int)>([&](const std::string& word, int times) -> Future<std::string> {
            if (times == 0) throw std::range_error("bottom");
            if (times == 1) co_return word;
            const std::string rest = co_await spell.call(right, word, times - 1);
            co_return rest + word;
        });
    EXPECT_EQ(spell.call(left, std::string(30, 'x'), 50).get(), std::string(1500, 'x'));
    EXPECT_THAT(thrown_by<RemoteError>([&] { spell.call(left, "", 0).get(); }), says("bottom"));
    spell.drain();
}

TEST_F(Procedures, ThousandsOfTasksOnEveryRankMayBlockOnCallsThatCallBack) {
    const auto square = world.procedure<long(long)>([](long value) { return value * value; });
    const auto relay = world.procedure<long(long)>([&](long value) { return square.call(left, value).get(); });
    const long count = is_sanitized ? 300 : 2000;  // TSan takes each stack for a thread, at a megabyte each
    std::vector<Future<long>> tasks(static_cast<std::size_t>(count));
    for (long next = 0; Future<long> & task : tasks)
        task = runtime.spawn([&, i = next++] { return relay.call(right, i).get(); });
    long total = 0;
    for (Future<long>& task : tasks) total += task.get();
    EXPECT_EQ(total, (count - 1) * count * (2 * count - 1) / 6);
    relay.drain();
}

TEST_F(Procedures, OneAtATimeTheyNeedNoLockAndKeepEachCallersOrder) {
    std::vector<int> next(static_cast<std::size_t>(size));
    int inside = 0;
    const auto take = world.procedure<void(int, int)>(
        [&](int from, int number) -> Future<void> {
            EXPECT_EQ(++inside, 1);
            if (number % 100 == 0) co_await runtime.spawn([] {});
            EXPECT_EQ(number, next[static_cast<std::size_t>(from)]++);
            --inside;
        },
        {.one_at_a_time = true});
    for (int number = 0; number < 3000; ++number) std::ignore = take.call(last, rank, number);
    take.drain();
    EXPECT_THAT(next, testing::Each(rank == last ? 3000 : 0));
}

TEST_F(Procedures, OneAtATimeTheyMayBlockWhileOtherCallsWaitForThem) {
    const auto echo = world.procedure<int(int)>([](int value) { return value; });
    const auto serial =
        world.procedure<int(int)>([&](int value) { return echo.call(right, value).get(); }, {.one_at_a_time = true});
    const auto outer = world.procedure<int(int)>([&](int value) { return serial.call(rank, value).get(); });
    std::vector<Future<int>> answers;
    answers.reserve(100);
    for (int i = 0; i < 100; ++i) answers.push_back((i % 2 == 0 ? serial : outer).call(left, i));
    for (int i = 0; i < 100; ++i) EXPECT_EQ(answers[static_cast<std::size_t>(i)].get(), i);
    world.barrier();
}

TEST_F(Procedures, RanksThatOnlyLoopOnReadyAnswerEachOther) {
    const auto own_rank = world.procedure<int()>([&] { return runtime.spawn([&] { return rank; }); });
    Future<int> answer = own_rank.call(right);
    while (!answer.ready()) std::this_thread::yield();
    EXPECT_EQ(answer.get(), right);
    own_rank.drain();
}

TEST_F(Procedures, DrainCoversTheCallsThatCallsMake) {
    std::atomic<int> leaves = 0;
    Procedure<void(int)> fan;
    fan = world.procedure<void(int)>([&](int levels) {
        if (levels == 0) ++leaves;
        for (int i = 0; levels > 0 && i < 2; ++i) std::ignore = fan.call(right, levels - 1);
    });
    std::ignore = fan.call(right, 8);
    fan.drain();
    EXPECT_EQ(leaves, 256);
}

TEST_F(Procedures, ACallSeesWhatItsCallerHadMadeBeforeIt) {
    for (int round = 0; round < 100; ++round) {
        std::optional<Symmetric<int>> cells;
        const auto has_cells = world.procedure<bool()>([&] { return cells.has_value(); });
        cells = world.allocate<int>(1);
        EXPECT_TRUE(has_cells.call(right).get());
        world.barrier();
    }
}

TEST_F(Procedures, AHandlerMayCallAndReadyAloneBringsTheAnswer) {
    const auto own_rank = world.procedure<int()>([&] { return rank; });
    Future<int> answer;
    const auto box = world.mailbox<int>([&](int, int) { answer = own_rank.call(last); });
    box.send(right, 0);
    box.drain();
    EXPECT_EQ(answer.get(), last);
    if (rank != last) {
        answer = own_rank.call(last);
        while (!answer.ready()) std::this_thread::yield();
        EXPECT_EQ(answer.get(), last);
    }
    world.barrier();
}

TEST_F(Procedures, ACallOfADestroyedOneFailsAndAnAnswerOutlivesItsHandle) {
    const auto token = std::make_shared<int>(7);
    auto read = world.procedure<int()>([token] { return *token; });
    if (rank == last && size > 1) read = {};
    EXPECT_EQ(token.use_count(), rank == last && size > 1 ? 1 : 2);
    world.barrier();
    Future<int> answer;
    if (rank != last) {
        EXPECT_THAT(thrown_by<RemoteError>([&] { read.call(last).get(); }), says("destroyed", "drain"));
        answer = read.call(0);
    }
    if (rank != 0) read = {};
    if (answer.valid()) {
        EXPECT_EQ(answer.get(), 7);
    }
    world.barrier();
}

TEST_F(Procedures, TheDestructorWaitsForACallThatIsRunning) {
    std::atomic<int> phase = 0;
    auto slow = world.procedure<void()>([&] {
        phase = 1;
        std::this_thread::sleep_for(std::chrono::milliseconds(30));
        phase = 2;
    });
    std::jthread server([answer = slow.call(rank)]() mutable { answer.get(); });
    EXPECT_TRUE(eventually([&] { return phase != 0; }));
    slow = {};
    EXPECT_EQ(phase, 2);
}

}  // namespace
}  // namespace tenon::test
