#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

namespace tenon::base {

/// Drives the progress of an MPI library in the same process while Tenon waits. Most MPIs make progress only inside
/// their own calls. Without this, a rank with an unfinished MPI_Isend could block the very rank that it is waiting for.
///
/// The method is to call MPI_Test on an incomplete generalized request, which makes the MPI poll its transports. These
/// calls take no predefined handle or constant, so the same code works with every MPI, and needs no mpi.h.
class MpiProgress {
public:
    /// Returns null unless the process has loaded an MPI library. That library need not be initialised yet.
    static std::unique_ptr<MpiProgress> find();

    struct Caller {
        bool waits_for_collective;  ///< if so, the program could have made an MPI call at this point
        std::chrono::nanoseconds waited;
    };

    /// Polls the MPI, if it is running and its thread level allows this thread to call it. Returns the time after which
    /// to call again, or nothing if this thread is not to poll.
    std::optional<std::chrono::nanoseconds> poll(const Caller& caller);

private:
    enum class Level : int { unknown = -1, single, funneled, serialized, multiple };

    using Query = int (*)(int* answer);
    using Callback = int (*)();

    /// An MPI_Request is an int or a pointer. Either fits in this type, and is passed to a function in the same way.
    using Request = std::uintptr_t;

    [[nodiscard]] bool is_running() const;
    Level level();
    void test_once() const;

    Query initialized_ = nullptr;
    Query finalized_ = nullptr;
    Query query_thread_ = nullptr;
    Query is_thread_main_ = nullptr;
    int (*start_)(Callback query, Callback free, Callback cancel, void* state, Request* request) = nullptr;
    int (*complete_)(Request request) = nullptr;
    int (*test_)(Request* request, int* is_complete, void* status) = nullptr;
    std::atomic<Level> level_ = Level::unknown;
};

}  // namespace tenon::base
