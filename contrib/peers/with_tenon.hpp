#pragma once

#include <tenon/tenon.hpp>

#include <span>

namespace peers {

class Library {
public:
    explicit Library(std::size_t words) : window_(world_.allocate<long>(words)) {}

    [[nodiscard]] int rank() const { return world_.rank(); }
    [[nodiscard]] int size() const { return world_.size(); }
    [[nodiscard]] double highest(double value) const { return world_.allreduce(value, tenon::max); }

    void barrier() const { world_.barrier(); }
    void allreduce(std::span<const long> input, std::span<long> output) const {
        world_.allreduce(input, output, tenon::sum);
    }
    void broadcast(std::span<long> data) const { world_.broadcast(data, 0); }
    void alltoall(std::span<const long> input, std::span<long> output) const { world_.alltoall(input, output); }

    /// Each has taken effect when it returns.
    void put(int rank, std::span<const long> values) {
        window_.put(rank, 0, values);
        runtime_.flush(rank);
    }
    void get(int rank, std::span<long> values) const { window_.get(rank, 0, values); }
    [[nodiscard]] long fetch_add(int rank) const { return window_.fetch_add(rank, 0, 1); }

    void send(int rank, long value) const { world_.send(rank, value); }
    [[nodiscard]] long receive(int rank) const {
        long value = 0;
        world_.receive(rank, value);
        return value;
    }
    void exchange(int rank, std::span<const long> input, std::span<long> output) const {
        world_.send_receive(rank, input, 0, rank, output, 0);
    }

    void post(int rank, long value) { mailbox_.send(rank, value); }
    long take(int /*rank*/) {
        runtime_.wait_until([this] { return arrived_.has_value(); });
        return *std::exchange(arrived_, std::nullopt);
    }

private:
    tenon::Runtime runtime_;
    tenon::Team& world_ = runtime_.world();
    tenon::Symmetric<long> window_;
    std::optional<long> arrived_;
    tenon::Mailbox<long> mailbox_ = world_.mailbox<long>([this](int /*from*/, long value) { arrived_ = value; });
};

}  // namespace peers
