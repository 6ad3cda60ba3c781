#pragma once

#include <mpi.h>

#include <span>

namespace peers {

class Library {
public:
    explicit Library(std::size_t words) {
        MPI_Init(nullptr, nullptr);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
        MPI_Comm_size(MPI_COMM_WORLD, &size_);
        void* memory = nullptr;
        MPI_Win_allocate(static_cast<MPI_Aint>(words * sizeof(long)), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
                         static_cast<void*>(&memory), &window_);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window_);
    }
    Library(const Library&) = delete;
    Library& operator=(const Library&) = delete;
    ~Library() {
        MPI_Win_unlock_all(window_);
        MPI_Win_free(&window_);
        MPI_Finalize();
    }

    [[nodiscard]] int rank() const { return rank_; }
    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] static double highest(double value) {
        double result = 0;
        MPI_Allreduce(&value, &result, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        return result;
    }

    static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
    static void allreduce(std::span<const long> input, std::span<long> output) {
        MPI_Allreduce(input.data(), output.data(), count_of(input), MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    }
    static void broadcast(std::span<long> data) { MPI_Bcast(data.data(), count_of(data), MPI_LONG, 0, MPI_COMM_WORLD); }
    void alltoall(std::span<const long> input, std::span<long> output) const {
        const int count = count_of(input) / size_;
        MPI_Alltoall(input.data(), count, MPI_LONG, output.data(), count, MPI_LONG, MPI_COMM_WORLD);
    }

    /// Each has taken effect when it returns.
    void put(int rank, std::span<const long> values) const {
        MPI_Put(values.data(), count_of(values), MPI_LONG, rank, 0, count_of(values), MPI_LONG, window_);
        MPI_Win_flush(rank, window_);
    }
    void get(int rank, std::span<long> values) const {
        MPI_Get(values.data(), count_of(values), MPI_LONG, rank, 0, count_of(values), MPI_LONG, window_);
        MPI_Win_flush_local(rank, window_);
    }
    [[nodiscard]] long fetch_add(int rank) const {
        const long one = 1;
        long old = 0;
        MPI_Fetch_and_op(&one, &old, MPI_LONG, rank, 0, MPI_SUM, window_);
        MPI_Win_flush_local(rank, window_);
        return old;
    }

    static void send(int rank, long value) { MPI_Send(&value, 1, MPI_LONG, rank, 0, MPI_COMM_WORLD); }
    static long receive(int rank) {
        long value = 0;
        MPI_Recv(&value, 1, MPI_LONG, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return value;
    }
    static void exchange(int rank, std::span<const long> input, std::span<long> output) {
        MPI_Sendrecv(input.data(), count_of(input), MPI_LONG, rank, 0, output.data(), count_of(output), MPI_LONG, rank,
                     0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }

    // MPI has no active messages, so these stand in for a mailbox.
    static void post(int rank, long value) { send(rank, value); }
    static long take(int rank) { return receive(rank); }

private:
    static int count_of(std::span<const long> values) { return static_cast<int>(values.size()); }

    int rank_ = 0;
    int size_ = 0;
    MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace peers
