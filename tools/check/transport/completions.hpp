// Calls of the entries that take a completion, and the checks of that completion's rules.
#pragma once

#include <tenon/mca/transport.h>

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace tenon::check {
class BareTransport;
}

namespace tenon::check::bare {

/// A completion that fails the case if its `done` is called against the contract. `done` may run on any thread.
struct Completion : tenon_completion {
    explicit Completion(BareTransport& owner);

    /// From now on a call of `done` is a fault. `when` completes "`done` was called ...".
    void forbid(const char* when) { forbidden = when; }
    [[noreturn]] void fail(const char* when) const;

    BareTransport& transport;
    const char* entry = "";
    std::function<void()> on_success;
    std::atomic<const char*> forbidden = nullptr;
    std::atomic<int> calls = 0;
    std::atomic<tenon_status> status = TENON_PENDING;  ///< stored after `on_success` has run
};

/// Reuses a completion only long after its operation, so that a late `done` is not mistaken for the next operation's.
/// Any thread may call it.
class CompletionPool {
public:
    struct Returner {
        CompletionPool* pool;
        void operator()(Completion* completion) const;
    };
    using Lease = std::unique_ptr<Completion, Returner>;

    explicit CompletionPool(BareTransport& transport) : transport_(transport) {}
    Lease take();

    std::atomic<bool> was_any_pending = false;

private:
    BareTransport& transport_;
    std::mutex mutex_;  // guards the two below; no lock is taken under it
    std::deque<Completion> all_;
    std::deque<Completion*> returned_;
};

/// One call of an entry that takes a completion. Nothing happens until the first `test`, `start` or `finish`. An error
/// fails the case.
class Operation {
public:
    using Call = std::function<tenon_status(tenon_completion*)>;

    /// `on_success` runs at the earliest moment at which the caller owns the buffers again, so maybe inside `done`.
    Operation(BareTransport& transport, const char* entry, Call call, std::function<void()> on_success = {});

    /// Makes the call, unless the transport has accepted it already. Returns whether the operation has ended.
    bool test();

    /// Polls until the transport has accepted the call.
    void start();

    /// Polls until the operation has ended. Returns false if the transport has declined it.
    bool finish();

    [[nodiscard]] bool is_accepted() const { return returned_ != TENON_RETRY; }
    [[nodiscard]] Completion& completion() const { return *completion_; }

private:
    void call();

    CompletionPool::Lease completion_;
    Call call_;
    tenon_status returned_ = TENON_RETRY;
};

/// A flush of `endpoint`, or of all endpoints if that is null.
Operation flush_of(BareTransport& transport, void* endpoint = nullptr);

}  // namespace tenon::check::bare
