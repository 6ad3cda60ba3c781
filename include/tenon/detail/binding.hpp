// What a binding for a dynamic language needs besides the public API: calls whose element types are known only at run
// time, and that their caller may stop waiting for. Programs must not use it.
#pragma once

#include <tenon/detail/message_buffer.hpp>
#include <tenon/detail/request.hpp>
#include <tenon/export.hpp>
#include <tenon/runtime.hpp>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::detail {

/// A collective, a send or a receive that has been started. It continues if this is destroyed.
class PendingCall {
public:
    explicit PendingCall(StatePointer<void> state) noexcept : plain_(std::move(state)) {}
    explicit PendingCall(StatePointer<Status> state) noexcept : receive_(std::move(state)) {}

    /// Any thread may call these two. `poll` first advances the call.
    [[nodiscard]] bool is_done() const noexcept { return state().ready(); }
    [[nodiscard]] bool poll() const { return state().poll(); }

    /// Call it once, when the call is done. Throws the call's error. Only a receive has a status.
    std::optional<Status> take() {
        if (receive_) return receive_->take();
        plain_->take();
        return std::nullopt;
    }

private:
    friend class Binding;

    [[nodiscard]] FutureState& state() const noexcept {
        return plain_ ? *plain_ : static_cast<FutureState&>(*receive_);
    }

    StatePointer<void> plain_;
    StatePointer<Status> receive_;
};

class TENON_API Binding {
public:
    using Duration = std::chrono::nanoseconds;

    /// Sets the request's operation. Returns false if elements of its type have no such operation.
    [[nodiscard]] static bool set_reduction(Request& request, Reduction reduction) noexcept;

    /// These begin a collective. With a `patience` of zero they return at once, as an `_async` call does. Otherwise
    /// they block for about that long at most, and return nothing if the call has completed.
    [[nodiscard]] static std::optional<PendingCall> barrier(const Team& team, Duration patience);
    [[nodiscard]] static std::optional<PendingCall> call(const Team& team, const Request& request, Duration patience);
    [[nodiscard]] static std::optional<PendingCall> call(const Team& team, const UnequalRequest& request,
                                                         Duration patience);

    /// Takes the place of a collective whose arguments are invalid on this rank, so that it fails on all ranks. `name`
    /// must last for ever.
    [[nodiscard]] static PendingCall refuse(const Team& team, const char* name, const std::string& why);

    [[nodiscard]] static PendingCall submit(const Team& team, const Request& request, const Named& named);
    [[nodiscard]] static PendingCall send(const Team& team, const MessageBuffer& message);
    [[nodiscard]] static PendingCall receive(const Team& team, const MessageBuffer& message);

    /// If the call is a receive that no message has matched, ends it with Cancelled and returns true.
    static bool cancel(const Team& team, const PendingCall& call);

    /// Says that the program is going to wait for the call. A receive then fails if its source shuts down.
    static void note_wait(const PendingCall& call) noexcept;

    /// Makes progress until `is_done()`. Whoever makes that true, other than by completing a call, must call `wake`.
    /// `awaited` is for stall reports, as in "a collective".
    static void wait(const Team& team, FunctionRef<bool()> is_done, const char* awaited);
    static void wake(const Team& team) noexcept;

    /// A stall report for a wait of this rank's that has lasted so long. If `is_collective`, it names the ranks that
    /// the team's oldest unfinished collective lacks.
    [[nodiscard]] static std::string describe_stall(const Team& team, bool is_collective, Duration waited);

    /// Collective. `count` is in elements.
    [[nodiscard]] static Region allocate(const Team& team, std::size_t count, ElementType element);

    /// Whether this rank knows that the job has failed. A peer may then still write to the buffers of calls that have
    /// ended with that failure, unless `has_halted` was true when they began.
    [[nodiscard]] static bool has_failed(const Team& team) noexcept;
    [[nodiscard]] static bool has_halted(const Team& team) noexcept;

    /// Whether all ranks of this node, this one included, have shut down or died. Nothing touches any buffer then.
    [[nodiscard]] static bool has_node_left(const Team& team);

    /// Fails the job, and ends this rank's unfinished calls. The other ranks get PeerFailed, with `why`.
    static void fail(const Team& team, std::string_view why) noexcept;

    /// Shuts down without waiting for the other ranks, which may follow any time later. A thread finishes the calls,
    /// whose buffers must stay, and serves the others until then, and `exit` waits for it unless the status is a
    /// failure. The Runtime may only be destroyed afterwards.
    static void leave(Runtime& runtime) noexcept;

    /// Waits as `exit` would with that status, for a process that is going to end without it.
    static void finish_leaving(int status);

private:
    template <class T>
    static PendingCall pending(Future<T> future) {
        return PendingCall(std::move(future.state_));
    }
};

}  // namespace tenon::detail
