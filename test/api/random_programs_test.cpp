// Random acyclic programs of tasks that block in all kinds of calls. Each must end with the values that a sequential
// model gives. TENON_TEST_PROGRAMS="FIRST COUNT" chooses the seeds.
#include "test/api/job_test.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <numeric>
#include <random>
#include <sstream>

namespace tenon::test {
namespace {

using Value = std::uint64_t;

constexpr Value combine(Value own, Value other) { return own * 6364136223846793005U + other + 1; }

/// Every rank runs the same nodes, each as a task. A node's steps change its value, and depend only on earlier nodes
/// and on the same step of other ranks.
struct Program {
    enum class Host : std::uint8_t { task, coroutine, sequel, job, count };
    enum class Op : std::uint8_t {
        // These take the value of the node `earlier`,
        future,
        condition,
        child,
        loop,
        // these its value on the next rank,
        call,
        call_of_coroutine,
        // these the node's own value on the rank before,
        message,
        mailbox,
        signal,
        // these the sum of its own values on the team,
        allreduce,
        allreduce_async,
        new_objects,
        // and these its own.
        locked_call,
        serial_call,
        count
    };
    static constexpr std::size_t teams = 3;  // the last has only the ranks of the same parity
    static constexpr std::size_t most_steps = 4;

    struct Step {
        Op op;
        std::size_t earlier;  ///< for a collective, the last node that has used the team, or 0
        std::size_t team;
        std::size_t slot;  ///< unique in the program
    };
    struct Node {
        Host host;
        std::vector<Step> steps;
    };

    static bool is_collective(Op op) { return op >= Op::allreduce && op <= Op::new_objects; }

    /// Node 0 has no steps.
    explicit Program(unsigned seed) {
        std::mt19937 random(seed);
        const auto draw = [&](auto count) {
            return static_cast<decltype(count)>(random() % static_cast<unsigned>(count));
        };
        nodes.resize(2 + draw(30U));
        std::array<std::size_t, teams> last_users{};
        for (std::size_t index = 1; index < nodes.size(); ++index) {
            nodes[index].host = draw(Host::count);
            const std::array before = last_users;
            for (std::size_t count = 1 + draw(most_steps); count-- > 0;) {
                Step step{draw(Op::count), draw(index), draw(teams), index * most_steps + count};
                if (is_collective(step.op)) {
                    step.earlier = before.at(step.team);
                    last_users.at(step.team) = index;
                }
                nodes[index].steps.push_back(step);
            }
        }
    }

    /// The value of each node, on each rank.
    [[nodiscard]] std::vector<std::vector<Value>> model(std::size_t ranks) const {
        std::vector<std::vector<Value>> values;
        for (const Node& node : nodes) {
            std::vector<Value> own(ranks);
            std::iota(own.begin(), own.end(), 1000 * values.size());
            for (const Step& step : node.steps) {
                const std::vector<Value> before = own;
                for (std::size_t rank = 0; rank < ranks; ++rank)
                    own[rank] = combine(own[rank], operand(step, rank, values[step.earlier], before));
            }
            values.push_back(own);
        }
        return values;
    }

    static Value operand(const Step& step, std::size_t rank, const std::vector<Value>& earlier,
                         const std::vector<Value>& own) {
        if (step.op <= Op::loop) return earlier[rank];
        if (step.op <= Op::call_of_coroutine) return earlier[(rank + 1) % own.size()];
        if (step.op <= Op::signal) return own[(rank + own.size() - 1) % own.size()];
        if (!is_collective(step.op)) return own[rank];
        Value total = 0;
        for (std::size_t other = 0; other < own.size(); ++other)
            total += step.team != teams - 1 || other % 2 == rank % 2 ? own[other] : 0;
        return total;
    }

    std::vector<Node> nodes;
};

/// One run of a program on this rank.
class Execution {
public:
    Execution(Runtime& runtime, const std::array<Team, Program::teams>& teams, const Program& program, unsigned seed)
        : runtime_(runtime), teams_(teams), program_(program), seed_(seed) {}

    /// Starts the nodes, and then waits for them, in orders that differ between the ranks.
    std::vector<Value> run() {
        std::mt19937 random(seed_ * 64 + static_cast<unsigned>(world_.rank()));
        std::vector<std::size_t> order(nodes_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::shuffle(order, random);
        for (const std::size_t index : order) {
            nodes_[index].future = start(index);
            nodes_[index].is_started = true;
            if (random() % 8 == 0) runtime_.poll();
        }
        if (seed_ % 2 == 0) world_.barrier();
        if (seed_ % 3 == 0) box_.drain();
        std::ranges::shuffle(order, random);
        const auto wait_for_all = [&] {
            for (const std::size_t index : order) nodes_[index].future.wait();
        };
        seed_ % 5 == 0 ? std::jthread(wait_for_all).join() : wait_for_all();
        ask_.drain();
        ask_coroutine_.drain();
        echo_serially_.drain();
        echo_.drain();
        std::vector<Value> values;
        for (NodeState& node : nodes_) {
            node.future.get();
            values.push_back(node.value);
        }
        return values;
    }

private:
    using Op = Program::Op;
    using Step = Program::Step;

    struct NodeState {
        std::atomic<bool> is_started = false;
        std::atomic<bool> has_ended = false;
        Future<void> future;
        Value value = 0;
    };
    struct Letter {
        std::size_t slot;
        Value value;
    };
    struct Slot {
        std::atomic<bool> is_full = false;
        Value value = 0;
    };

    Future<void> start(std::size_t index) {
        const auto body = [this, index] { run_node(index); };
        switch (program_.nodes[index].host) {
            case Program::Host::coroutine: return runtime_.spawn([this, index] { return run_as_coroutine(index); });
            case Program::Host::sequel:
                return runtime_.spawn([this, body] { return runtime_.spawn([] {}).then(body); });
            case Program::Host::job: return runtime_.submit(std::vector<std::function<void()>>{[] {}, body, [] {}});
            default: return runtime_.spawn(body);
        }
    }

    [[nodiscard]] Value first_value(std::size_t index) const {
        return 1000 * index + static_cast<Value>(world_.rank());
    }

    void end(std::size_t index, Value value) {
        nodes_[index].value = value;
        nodes_[index].has_ended = true;
    }

    void run_node(std::size_t index) {
        Value value = first_value(index);
        for (const Step& step : program_.nodes[index].steps) value = combine(value, operand(step, value));
        end(index, value);
    }

    // It awaits where there is a future, and blocks elsewhere.
    Future<void> run_as_coroutine(std::size_t index) {
        Value value = first_value(index);
        for (const Step& step : program_.nodes[index].steps) {
            Future<Value> future = future_of(step, value);
            const Value other = future.valid() ? co_await future : operand(step, value);
            value = combine(value, other);
        }
        end(index, value);
    }

    Value value_of(std::size_t index) {
        const NodeState& node = nodes_[index];
        runtime_.wait_until([&] { return node.is_started.load(); });
        node.future.wait();
        return node.value;
    }

    // Empty if the step has no asynchronous form.
    Future<Value> future_of(const Step& step, Value own) {
        switch (step.op) {
            case Op::child: return runtime_.spawn([this, step] { return value_of(step.earlier); });
            case Op::call: return ask_.call(right_, step.earlier);
            case Op::call_of_coroutine: return ask_coroutine_.call(right_, step.earlier);
            case Op::serial_call: return echo_serially_.call(right_, own);
            case Op::allreduce_async: return team_for(step).allreduce_async(own, sum);
            default: return {};
        }
    }

    const Team& team_for(const Step& step) {
        value_of(step.earlier);  // a team's calls must have one order
        return teams_.at(step.team);
    }

    Value operand(const Step& step, Value own) {
        Value other = 0;
        switch (step.op) {
            case Op::future: return value_of(step.earlier);
            case Op::condition:
                runtime_.wait_until([&] { return nodes_[step.earlier].has_ended.load(); });
                return nodes_[step.earlier].value;
            case Op::loop:
                return runtime_.parallel_reduce(
                    0, 5, Value{0}, [&](int /*index*/) { return value_of(step.earlier); }, max);
            case Op::message:
                world_.send(right_, own, static_cast<int>(step.slot));
                world_.receive(left_, other, static_cast<int>(step.slot));
                return other;
            case Op::mailbox:
                box_.send(right_, {step.slot, own});
                runtime_.wait_until([&] { return slots_[step.slot].is_full.load(); });
                return slots_[step.slot].value;
            case Op::signal:
                cells_.put_signal(right_, 2 * step.slot, std::span(&own, 1), cells_, 2 * step.slot + 1, 1);
                cells_.wait_until(2 * step.slot + 1, [](Value signal) { return signal != 0; });
                return cells_.local()[2 * step.slot];
            case Op::allreduce: return team_for(step).allreduce(own, sum);
            case Op::new_objects: {
                const Team fresh = team_for(step).split(0);
                fresh.mailbox<int>([](int, int) {}).drain();
                return fresh.allreduce(own, sum);
            }
            case Op::locked_call: {
                const std::scoped_lock lock(mutex_);
                return echo_.call(right_, own).get();
            }
            default: return future_of(step, own).get();
        }
    }

    Runtime& runtime_;
    const std::array<Team, Program::teams>& teams_;
    const Program& program_;
    const unsigned seed_;
    const Team& world_ = runtime_.world();
    const int right_ = (world_.rank() + 1) % world_.size();
    const int left_ = (world_.rank() + world_.size() - 1) % world_.size();
    std::deque<NodeState> nodes_{program_.nodes.size()};
    std::deque<Slot> slots_{nodes_.size() * Program::most_steps};
    Mutex mutex_;
    const Symmetric<Value> cells_ = world_.allocate<Value>(2 * slots_.size());
    const Mailbox<Letter> box_ = world_.mailbox<Letter>(
        [this](int /*from*/, const Letter& letter) {
            slots_[letter.slot].value = letter.value;
            slots_[letter.slot].is_full = true;
        },
        {.any_thread = seed_ % 5 < 2});
    const Procedure<Value(Value)> echo_ = world_.procedure<Value(Value)>([](Value value) { return value; });
    const Procedure<Value(Value)> echo_serially_ = world_.procedure<Value(Value)>(
        [this](Value value) { return echo_.call(left_, value).get(); }, {.one_at_a_time = true});
    const Procedure<Value(std::size_t)> ask_ =
        world_.procedure<Value(std::size_t)>([this](std::size_t index) { return value_of(index); });
    const Procedure<Value(std::size_t)> ask_coroutine_ = world_.procedure<Value(std::size_t)>(
        [this](std::size_t index) { return runtime_.spawn([this, index] { return value_of(index); }); });
};

using RandomPrograms = JobTest;

TEST_F(RandomPrograms, EndWithTheValuesOfTheirModel) {
    unsigned first = 0;
    unsigned count = 12;
    if (const char* seeds = std::getenv("TENON_TEST_PROGRAMS")) std::istringstream(seeds) >> first >> count;
    const std::array teams = {world.split(0), world.split(0), world.split(rank % 2)};
    for (unsigned seed = first; seed < first + count; ++seed) {
        const Program program(seed);
        std::vector<Value> expected;
        for (const std::vector<Value>& by_rank : program.model(static_cast<std::size_t>(size)))
            expected.push_back(by_rank.at(static_cast<std::size_t>(rank)));
        EXPECT_EQ(Execution(runtime, teams, program, seed).run(), expected) << "seed " << seed;
    }
}

}  // namespace
}  // namespace tenon::test
