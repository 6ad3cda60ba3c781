// The package's two extension modules both compile this header, and share its objects. It does not use Python.
#pragma once

#include <tenon/detail/binding.hpp>
#include <tenon/detail/wait_monitor.hpp>
#include <tenon/tenon.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace tenon::python {

using detail::Binding;
using detail::PendingCall;
using Clock = std::chrono::steady_clock;

/// A collective blocks for at most this long before it becomes asynchronous. Only then can a signal end the wait.
inline constexpr std::chrono::milliseconds blocking_patience{100};

/// The calls behind one call of the program's. A derived class holds their buffers.
struct Operation {
    Operation() = default;
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    virtual ~Operation() = default;

    [[nodiscard]] bool is_done() const noexcept { return std::ranges::all_of(calls, &PendingCall::is_done); }

    std::vector<PendingCall> calls;  ///< it does not change once other threads can see the operation
    bool is_collective = true;
    bool began_after_failure = false;       ///< so no peer has learnt where its buffers are
    std::atomic<bool> is_given_up = false;  ///< a timeout or a signal has ended a wait for it
    std::atomic<bool> is_kept = false;      ///< by the Session
};

class Closed : public UsageError {
public:
    explicit Closed(bool for_exit)
        : UsageError(for_exit ? "Tenon has shut down, because Python is exiting" : "the Runtime has been closed"),
          is_for_exit(for_exit) {}

    bool is_for_exit;
};

/// A Runtime, and the buffers that must outlive the calls which the program no longer waits for.
class Session {
public:
    enum class Ending : std::uint8_t {
        none,
        together,     ///< waits for the other ranks
        at_own_pace,  ///< see Binding::leave
        for_exit      ///< likewise
    };

    /// `forks` must change in a child of fork().
    Session(std::unique_ptr<Runtime> runtime, const unsigned& forks)
        : runtime_(std::move(runtime)), world_(runtime_->world()), forks_(forks), forks_at_start_(forks) {}
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    /// Buffers that a peer may still write are never freed.
    ~Session() {
        if (!kept_.empty())
            (void)std::make_unique<Kept>(std::move(kept_)).release();  // NOLINT(bugprone-unused-return-value)
    }

    /// Only between `enter` and `exit`.
    [[nodiscard]] Runtime& runtime() const { return *runtime_; }

    [[nodiscard]] const Team& world() const { return world_; }
    [[nodiscard]] bool is_forked() const noexcept { return forks_ != forks_at_start_; }
    [[nodiscard]] bool is_closed() const noexcept { return ending_ != Ending::none; }
    [[nodiscard]] bool is_usable() const noexcept {
        return !is_forked() && !is_closed() && !Binding::has_failed(world_);
    }
    [[noreturn]] void throw_closed() const { throw Closed(ending_ == Ending::for_exit); }

    /// Each use of the Runtime lies between these two, so that `close` can wait for it.
    void enter() {
        if (is_forked()) [[unlikely]]
            throw UsageError("this process is a fork of a rank, and cannot use that rank's Runtime, teams or arrays");
        ++users_;
        if (!is_closed()) [[likely]]
            return;
        exit();
        throw_closed();
    }
    void exit() noexcept { --users_; }

    /// Whether neither this rank's transports nor a peer will touch the operation's buffers again.
    [[nodiscard]] bool may_free(const Operation& operation) const noexcept {
        return !is_forked() && operation.is_done() && (operation.began_after_failure || !Binding::has_failed(world_));
    }

    /// Holds the operation until its buffers may be freed.
    void keep(const std::shared_ptr<Operation>& operation) {
        if (operation->is_kept.exchange(true)) return;
        if (is_forked())
            return (void)std::make_unique<Kept>(1, operation).release();  // NOLINT(bugprone-unused-return-value)
        const std::scoped_lock lock(mutex_);
        kept_.push_back(operation);
        has_kept_ = true;
    }

    /// Frees the kept operations that have ended. Call it often: it looks at a long list only now and then.
    void reap() {
        if (!has_kept_.load(std::memory_order_relaxed)) [[likely]]
            return;
        Kept ended;  // freeing a buffer takes the GIL, so it happens outside the lock
        const std::scoped_lock lock(mutex_);
        if (16 * ++calls_since_reaping_ < kept_.size()) return;
        calls_since_reaping_ = 0;
        const auto rest = std::ranges::partition(kept_, [this](const auto& one) { return !may_free(*one); });
        std::ranges::move(rest, std::back_inserter(ended));
        kept_.erase(rest.begin(), rest.end());
        has_kept_ = !kept_.empty();
    }

    /// After `close`: frees all kept operations, and returns true, unless a rank of this node still runs in the job.
    bool free_all() {
        if (is_forked() || !Binding::has_node_left(world_)) return false;
        Kept ended;
        const std::scoped_lock lock(mutex_);
        ended.swap(kept_);
        return true;
    }

    /// Makes all waits throw Closed, and shuts the Runtime down. The caller must not hold the GIL. It is itself inside
    /// `own_uses` uses of the Runtime, as a signal handler may be. A second call does nothing.
    void close(Ending ending, int own_uses) {
        Ending open = Ending::none;
        if (is_forked() || !ending_.compare_exchange_strong(open, ending)) return;
        while (users_ > own_uses) std::this_thread::sleep_for(std::chrono::microseconds(100));
        if (own_uses != 0 || has_given_up())
            Binding::fail(world_, "a timeout or a signal, in a call that is still unfinished");
        if (ending != Ending::together) Binding::leave(*runtime_);
        runtime_.reset();
    }

    /// PyTorch's process groups count themselves here. The last of them closes a Session that is not pinned.
    std::atomic<int> groups = 0;
    std::atomic<bool> is_pinned = false;

private:
    using Kept = std::vector<std::shared_ptr<Operation>>;

    // The shutdown would wait for such a collective, whose other ranks may never come.
    bool has_given_up() {
        const std::scoped_lock lock(mutex_);
        return std::ranges::any_of(
            kept_, [](const auto& one) { return one->is_collective && one->is_given_up && !one->is_done(); });
    }

    std::unique_ptr<Runtime> runtime_;
    const Team world_;
    const unsigned& forks_;
    const unsigned forks_at_start_;
    std::atomic<Ending> ending_ = Ending::none;
    std::atomic<int> users_ = 0;

    std::atomic<bool> has_kept_ = false;
    std::mutex mutex_;  // guards the two below; neither the GIL nor another lock is taken under it
    Kept kept_;
    std::size_t calls_since_reaping_ = 0;
};

struct TeamHandle {
    std::shared_ptr<Session> session;
    Team team;
};

/// The name of a capsule that points to a TeamHandle.
inline constexpr const char* team_capsule_name = "tenon.TeamHandle";

}  // namespace tenon::python
