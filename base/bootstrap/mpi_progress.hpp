#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

namespace tenon::base {

/// Keeps the messages of the process's MPI moving while Tenon waits. Most MPIs move them only inside their own calls,
/// so a rank that has left an MPI_Isend unfinished would otherwise hold up the very rank that it waits for.
///
/// It tests a generalized request that is not complete, which makes an MPI poll its transports. Those calls take no
/// predefined handle or constant, so they are made alike for every MPI, without its header.
class MpiProgress {
public:
    /// Null unless the process has loaded an MPI, which need not have been initialised.
    static std::unique_ptr<MpiProgress> find();

    struct Caller {
        bool waits_for_collective;  ///< and so stands where a call of MPI's would
        std::chrono::nanoseconds waited;
    };

    /// Polls the MPI, if it is running and its thread level lets this thread do so. Returns the time after which it
    /// wants the next call, or nothing if this thread never polls.
    std::optional<std::chrono::nanoseconds> poll(const Caller& caller);

private:
    enum class Level : int { unknown = -1, single, funneled, serialized, multiple };

    using Query = int (*)(int* answer);
    using Callback = int (*)();

    /// An MPI_Request is an int or a pointer. Either fits in here, and is passed as this is.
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
