#pragma once

#include "test/programs/scenario.hpp"

#include <algorithm>
#include <utility>

namespace tenon::test {

inline void expect(bool holds, const char* what) {
    if (!holds) say("WRONG ", what);
}

/// The communication that long-running scenarios repeat. Each step checks its own result.
class Workload {
public:
    explicit Workload(Runtime& runtime) : runtime_(runtime), world_(runtime.world()) {}

    void barrier(long round) {
        cells_.put(next(), static_cast<std::size_t>(round % 2), round);
        world_.barrier();
        expect(cells_.local()[static_cast<std::size_t>(round % 2)] == round, "put");
    }

    void allreduce(long round) {
        std::vector<long> values(std::size_t{1} << (round % 17), round + world_.rank());
        world_.allreduce(std::span(values), sum);
        const long total = world_.size() * round + world_.size() * (world_.size() - 1L) / 2;
        expect(std::ranges::count(values, total) == std::ssize(values), "allreduce");
    }

    void drain(long round) {
        const std::size_t size = std::size_t{1} << (round % 19);
        for (int rank = 0; rank < world_.size(); ++rank) box_.send(rank, std::string(size, 'x'));
        box_.drain();
        expect(std::exchange(letters_, 0) == size * static_cast<std::size_t>(world_.size()), "drain");
    }

    void call(long round) {
        const auto rank = static_cast<int>(round % world_.size());
        expect(add_rank_.call(rank, round).get() == round + rank, "call");
    }

    /// Passes a block round the ring. Its size goes from one that is sent eagerly to one that needs a rendezvous.
    void exchange(long round) {
        const std::vector<long> sent(std::size_t{1} << (round % 18), round + world_.rank());
        std::vector<long> received(sent.size());
        const Status status = world_.send_receive(next(), sent, 0, round % 2 == 0 ? previous() : any_rank, received, 0);
        expect(status.source == previous() && std::ranges::count(received, round + previous()) == std::ssize(sent),
               "receive");
    }

    /// Tasks block in receives, whose messages come in the opposite order, and then in remote calls.
    void suspend(long round) {
        constexpr int count = 8;
        std::vector<Future<bool>> tasks;
        for (int tag = 1; tag <= count; ++tag) {
            tasks.push_back(runtime_.spawn([&world = world_, add_rank = add_rank_, from = previous(), tag, round] {
                long value = 0;
                world.receive(from, value, tag);
                return add_rank.call(from, value).get() == round + tag + from;
            }));
        }
        world_.barrier();
        for (int tag = count; tag >= 1; --tag) world_.send(next(), round + tag, tag);
        for (Future<bool>& task : tasks) expect(task.get(), "suspended task");
    }

    void come_and_go(long round) {
        Team half = world_.split(static_cast<int>((world_.rank() + round / 8) % 2), world_.rank());
        const auto counters = half.allocate<long>(1000);
        counters.add(0, 0, 1);
        half.barrier_async().get();
        expect(counters.get(0, 0) == half.size(), "add");
        expect(runtime_.spawn([&] { return round; }).get() == round, "task");
        half.barrier();
    }

private:
    [[nodiscard]] int next() const { return (world_.rank() + 1) % world_.size(); }
    [[nodiscard]] int previous() const { return (world_.rank() + world_.size() - 1) % world_.size(); }

    Runtime& runtime_;
    Team& world_;
    std::size_t letters_ = 0;
    Symmetric<long> cells_ = world_.allocate<long>(2);
    Mailbox<std::string> box_ = world_.mailbox<std::string>(
        [this](int, const std::string& text) { letters_ += static_cast<std::size_t>(std::ranges::count(text, 'x')); });
    Procedure<long(long)> add_rank_ =
        world_.procedure<long(long)>([this](long value) { return value + world_.rank(); });
};

}  // namespace tenon::test
