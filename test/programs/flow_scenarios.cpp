// Programs in which a rank would hold ever more memory for others, or in which a bound on that would deadlock.
#include "test/programs/scenario.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace tenon::test {
namespace {

using namespace std::chrono_literals;
using Record = std::array<char, 4096>;

/// Counts, in rank 0's symmetric memory, how far the producer of some work gets ahead of its consumer. All that lies
/// between the two is in some rank's memory.
class Lead {
public:
    explicit Lead(const Team& world) : world_(world), ahead_(world.allocate<long>(1)) {}

    void produce() { greatest_ = std::max(greatest_, ahead_.fetch_add(0, 0, 1)); }
    void consume() const { ahead_.add(0, 0, -1); }

    /// Collective. Rank 0 prints the greatest lead, and what is left unconsumed.
    void report() const {
        world_.barrier();
        const long greatest = world_.allreduce(greatest_, max);
        if (world_.rank() == 0) say(greatest, '\n', ahead_.get(0, 0));
    }

private:
    const Team& world_;
    Symmetric<long> ahead_;
    long greatest_ = 0;
};

/// The consumer's pace: it stands still at first, and later rests now and then.
void dawdle(long done) {
    if (done % 500 == 0) std::this_thread::sleep_for(done == 0 ? 200ms : 2ms);
}

/// Handlers pass messages of the given size from rank to rank, up the ranks or down, and the last is slow.
int relay_chain(const Arguments& arguments) {
    Runtime runtime;
    const Team team = runtime.world().split(0, arguments.at(0) == "up" ? 0 : -runtime.world().rank());
    const std::string message(std::stoul(arguments.at(1)), 'x');
    Lead lead(team);
    long done = 0;
    Mailbox<std::string> box;
    box = team.mailbox<std::string>([&](int, const std::string& text) {
        if (team.rank() + 1 < team.size()) return box.send(team.rank() + 1, text);
        dawdle(done++);
        lead.consume();
    });
    for (long i = 0; team.rank() == 0 && i < std::stol(arguments.at(2)); ++i) {
        lead.produce();
        box.send(1, message);
    }
    box.drain();
    lead.report();
    return 0;
}

/// Each handler sends two messages to the next rank, to a depth. With "two", they alternate between two mailboxes.
int multiplying_cycle(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    long handled = 0;
    std::array<Mailbox<Record>, 2> boxes;
    for (std::size_t index = 0; index < boxes.size(); ++index) {
        const std::size_t next = arguments.at(0) == "two" ? 1 - index : index;
        boxes.at(index) = world.mailbox<Record>([&, next](int, Record record) {
            ++handled;
            if (record[0]-- == 0) return;
            for (int copy = 0; copy < 2; ++copy) boxes.at(next).send((world.rank() + 1) % world.size(), record);
        });
    }
    boxes[0].send(world.rank(), Record{11});
    const long expected = world.size() * ((1L << 12) - 1);
    while (world.allreduce(handled, sum) != expected) boxes[0].drain();
    if (world.rank() == 0) say("all handled");
    return 0;
}

/// Counts the bytes that its vectors hold at once.
template <class T>
struct CountingAllocator {
    using value_type = T;
    static inline std::atomic<std::size_t> held = 0;
    static inline std::atomic<std::size_t> most = 0;

    T* allocate(std::size_t count) {
        most = std::max<std::size_t>(most, held += count);
        return std::allocator<T>().allocate(count);
    }
    void deallocate(T* data, std::size_t count) {
        held -= count;
        std::allocator<T>().deallocate(data, count);
    }
    bool operator==(const CountingAllocator&) const = default;
};

/// All ranks send a large message to rank 0, which prints how many it has held at once, and how many were whole.
int large_incast(const Arguments& /*arguments*/) {
    using Large = std::vector<char, CountingAllocator<char>>;
    constexpr std::size_t size = 5 << 20;
    Runtime runtime;
    const Team& world = runtime.world();
    int whole = 0;
    const auto box = world.mailbox<Large>(
        [&](int from, const Large& large) { whole += large.size() == size && large.back() == from ? 1 : 0; });
    if (world.rank() == 0) std::this_thread::sleep_for(200ms);
    if (world.rank() != 0) box.send(0, Large(size, static_cast<char>(world.rank())));
    box.drain();
    if (world.rank() == 0) say(CountingAllocator<char>::most / size, '\n', whole);
    return 0;
}

/// Calls whose futures are dropped. "mutual": two ranks call each other. "coroutine" and "task": those do. "locked":
/// they do so while they hold a mutex that the procedure takes. "chain": each rank's procedure calls the next rank's,
/// and the last is slow.
int call_flood(const Arguments& arguments) {
    const std::string& how = arguments.at(0);
    const long count = std::stol(arguments.at(1));
    Runtime runtime;
    const Team& world = runtime.world();
    const int next = (world.rank() + 1) % world.size();
    Lead lead(world);
    std::mutex mutex;
    std::atomic<bool> is_in_procedure = false;
    long done = 0;
    Procedure<void(std::string)> insert;
    insert = world.procedure<void(std::string)>(
        [&](const std::string& text) {
            const std::scoped_lock lock(mutex);
            if (how == "mutual" && done++ % 5000 == 100) {
                is_in_procedure = true;
                std::this_thread::sleep_for(100ms);
                is_in_procedure = false;
            }
            if (how == "chain" && next != 0) return void(insert.call(next, text));
            if (how == "chain") dawdle(done++);
            lead.consume();
        },
        {.one_at_a_time = true});
    world.barrier();
    {
        std::unique_lock lock(mutex, std::defer_lock);
        if (how == "locked") lock.lock();
        for (long i = 0; how != "coroutine" && how != "task" && (how != "chain" || world.rank() == 0) && i < count;
             ++i) {
            lead.produce();
            std::ignore = insert.call(next, std::string(1000, 'x'));
            if (is_in_procedure) say("with one worker, the procedure runs beside main");
        }
    }
    const auto flood = [&]() -> Future<void> {  // NOLINT(cppcoreguidelines-avoid-capturing-lambda-coroutines)
        co_await runtime.spawn([] {});
        for (long i = 0; i < count; ++i) {
            lead.produce();
            std::ignore = insert.call(next, std::string(1000, 'x'));
        }
    };
    if (how == "coroutine") flood().get();
    if (how == "task") {
        const Future<void> on_own_stack = flood();
        runtime.wait_until([&] { return on_own_stack.ready(); });
    }
    insert.drain();
    lead.report();
    return 0;
}

Future<void> work_until(Runtime& runtime, const std::atomic<bool>& stop) {
    while (!stop) co_await runtime.spawn([] {});
}

/// Rank 1 has thousands of calls that await rank 0's answers, and always a task to run.
int calls_beside_endless_tasks(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    const auto twice = world.procedure<int(int)>([](int number) { return 2 * number; });
    // NOLINTNEXTLINE(cppcoreguidelines-avoid-capturing-lambda-coroutines): the procedure keeps the lambda
    const auto ask =
        world.procedure<int(int)>([&](int number) -> Future<int> { co_return co_await twice.call(0, number); });
    std::atomic<bool> stop = false;
    const auto done = world.mailbox<int>([&](int, int) { stop = true; });
    if (world.rank() == 0) {
        std::vector<Future<int>> answers(1500);
        for (Future<int>& answer : answers) answer = ask.call(1, 21);
        std::this_thread::sleep_for(200ms);
        say(when_all(std::move(answers)).get().back());
        done.send(1, 0);
    } else {
        Future<void> work = work_until(runtime, stop);
        runtime.wait_until([&] { return stop.load(); });
        work.get();
    }
    done.drain();
    return 0;
}

/// Rank 0 sends to a slow rank 1, which waits in Tenon for other things meanwhile. The lead counts completed sends.
/// In "with-control", rank 1 also has a receive posted that any rank could match.
int send_flood(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    Lead lead(world);
    Record record{};
    constexpr long count = 5000;
    if (world.rank() == 0 && arguments.at(0) == "async") {
        std::vector<Future<void>> sends(count);
        for (Future<void>& send : sends) send = world.send_async(1, record);
        for (Future<void>& send : sends) {
            send.get();
            lead.produce();
        }
    } else if (world.rank() == 0) {
        for (long i = 0; i < count; ++i) {
            world.send(1, record);
            lead.produce();
        }
    } else {
        const auto later = std::chrono::steady_clock::now() + 200ms;
        runtime.wait_until([&] { return std::chrono::steady_clock::now() > later; });
        std::array<int, 1> stop{};
        Future<Status> stopped;
        if (arguments.at(0) == "with-control") stopped = world.receive_async(any_rank, stop, 1);
        for (long i = 0; i < count; ++i) {
            if (i < 10) std::this_thread::sleep_for(40ms);
            world.receive(0, record);
            lead.consume();
        }
        if (stopped.valid()) world.send(1, stop, 1);
        if (stopped.valid()) stopped.get();
    }
    lead.report();
    return 0;
}

/// Each rank sends many small messages to the next, and only then receives. "barrier" puts a barrier between the two.
/// With "probe", the sends are asynchronous, and the last message is probed for first.
int send_before_receiving(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const int next = (world.rank() + 1) % world.size();
    const int count = std::stoi(arguments.at(1));
    const std::array one = {1};
    for (int tag = 0; tag < count; ++tag)
        arguments.at(0) == "probe" ? void(world.send_async(next, one, tag)) : world.send(next, one, tag);
    if (arguments.at(0) == "barrier") world.barrier();
    if (arguments.at(0) == "probe") std::ignore = world.probe(any_rank, count - 1);
    int total = 0;
    for (int tag = 0, number = 0; tag < count; ++tag, total += number) world.receive(any_rank, number, tag);
    total = world.allreduce(total, min);
    if (world.rank() == 0) say(total);
    return 0;
}

/// Mailboxes are destroyed while their handlers' large replies are on their way.
int destroy_in_mid_transfer(const Arguments& /*arguments*/) {
    Runtime runtime;
    const Team& world = runtime.world();
    for (int round = 0; round < 15; ++round) {
        Mailbox<std::string> box;
        box = world.mailbox<std::string>([&](int from, const std::string& text) {
            if (text.empty()) box.send(from, std::string(1'000'000, 'x'));
        });
        for (int request = 0; request < 4 * world.size(); ++request) box.send(request % world.size(), "");
        for (int barrier = 0; barrier <= round % 3; ++barrier) world.barrier();
    }
    if (world.rank() == 0) say("done");
    return 0;
}

/// Rank 0 waits for a tag that rank 1 never sends, and rank 1 in a large send with another.
int crossed_tags(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::vector<int> data(100'000);
    if (runtime.world().rank() == 0) runtime.world().receive(1, data, 5);
    if (runtime.world().rank() == 1) runtime.world().send(0, data, 6);
    return 0;
}

/// The last rank sends more than a window and leaves. The others wait for a message that it has not sent: rank 0 in a
/// receive, rank 1 for a future, and rank 2 in a probe. Then they receive what it has sent.
int source_has_left(const Arguments& /*arguments*/) {
    std::vector<int> data(1000);
    Runtime runtime;
    const Team& world = runtime.world();
    const Team others = world.split(world.rank() < 3 ? 0 : -1);
    constexpr int messages = 100;
    if (!others) {
        for (int sent = 0; sent < 3 * messages; ++sent) (void)world.send_async(sent % 3, data, 1);
        return 0;
    }
    const Future<Status> optional = world.receive_async(3, data, 3);  // nobody waits for it, so it is no error
    int told = 0;
    try {
        if (world.rank() == 0) world.receive(3, data, 2);
        if (world.rank() == 1) world.receive_async(3, data, 2).get();
        if (world.rank() == 2) (void)world.probe(3, 2);
    } catch (const PeerFailed& error) {
        told = error.rank() == 3 ? 1 : 0;
    }
    for (int received = 0; received < messages; ++received) world.receive(3, data, 1);
    told = others.allreduce(optional.ready() ? 0 : told, sum);
    if (world.rank() == 0) std::cout << told << " were told\n";
    return 0;
}

/// Rank 1 sends messages that nobody receives, and rank 0 leaves a receive without a message. A coroutine of rank
/// 0's awaits one that comes late.
int loose_ends(const Arguments& /*arguments*/) {
    std::vector<double> large(100'000);
    std::array<int, 1> late{};
    Future<Status> unmatched;
    {
        Runtime runtime;
        const Team& world = runtime.world();
        if (world.rank() == 0) {
            unmatched = world.receive_async(1, large, 1);
            std::ignore = world.receive_async(1, late, 4).then([&](Status /*status*/) { say("late ", late[0]); });
        } else {
            world.send(0, std::array{1, 2, 3}, 2);
            std::ignore = world.send_async(0, large, 3);
            std::this_thread::sleep_for(100ms);
            world.send(0, 42, 4);
            for (int i = 0; i < 3000; ++i) world.send(0, std::span(large).first(i == 0 ? large.size() : 100), 5);
        }
    }
    try {
        if (unmatched.valid()) unmatched.get();
    } catch (const Cancelled& error) {
        say(error.what());
    }
    return 0;
}

}  // namespace

Scenarios flow_scenarios() {
    return {{"relay-chain", relay_chain},
            {"multiplying-cycle", multiplying_cycle},
            {"large-incast", large_incast},
            {"call-flood", call_flood},
            {"calls-beside-endless-tasks", calls_beside_endless_tasks},
            {"send-flood", send_flood},
            {"send-before-receiving", send_before_receiving},
            {"destroy-in-mid-transfer", destroy_in_mid_transfer},
            {"crossed-tags", crossed_tags},
            {"source-has-left", source_has_left},
            {"loose-ends", loose_ends}};
}

}  // namespace tenon::test
