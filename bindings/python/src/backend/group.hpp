#pragma once

#include "call_scope.hpp"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <c10/util/intrusive_ptr.h>

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace tenon::python {

class FutureWatchers;

/// A longer timeout would overflow a count of nanoseconds.
inline constexpr std::chrono::milliseconds longest_timeout = std::chrono::years(100);

/// While it exists, this thread's operations on tensors are plain loops: autograd does not see them, and they run no
/// Python code.
struct PlainTensorOps {
    at::AutoDispatchBelowADInplaceOrView no_autograd;
    c10::impl::ExcludeDispatchKeyGuard no_python{c10::python_ks};
};

/// One call of a process group. It is *settled* once it has its outcome, and its outputs are final.
///
/// Dropping a tensor may take the GIL, and a thread that has the GIL may ask for any lock of the backend. So no tensor
/// is dropped under a lock.
struct TensorOperation final : Operation {
    std::vector<c10::Storage> storages;        ///< all that its calls read or write
    std::vector<std::function<void()>> after;  ///< what turns the calls' results into the outputs
    Clock::time_point began_at;
    std::chrono::milliseconds timeout{};
    bool is_barrier = false;

    std::mutex mutex;                      // lets one thread settle it, and guards the members above meanwhile
    std::atomic<bool> is_settled = false;  // publishes the two below
    std::exception_ptr error;
    int source = -1;  ///< of a receive
};

/// What a backend shares with its works: the team, and the operations that are not settled yet.
class Group {
public:
    using OperationPointer = std::shared_ptr<TensorOperation>;

    Group(TeamHandle handle, std::chrono::milliseconds its_timeout);
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;
    ~Group();

    /// Takes an operation whose calls have begun. It is settled, at the latest, by the first call on the group that
    /// finds it done.
    void track(const OperationPointer& operation);

    /// Settles the tracked operations that are done. Unless `is_thorough`, it may pass over sends and receives.
    void settle_finished(bool is_thorough);

    /// Settles an operation that is done, or else ends it with `error`. Does nothing if it is settled already.
    void settle(const OperationPointer& operation, std::exception_ptr error = nullptr);

    /// Whether a collective has been unfinished for the group's timeout, without any earlier one finishing either.
    [[nodiscard]] bool is_overdue(const TensorOperation& operation);

    /// Waits until the operation is settled, which the group's timeout does at the latest. If `limit` is not zero, it
    /// replaces that timeout, and throws while the operation goes on. Also throws SignalRaised.
    void wait(const OperationPointer& operation, std::chrono::milliseconds limit);

    /// Ends an operation for which the group's timeout has passed.
    void time_out(const OperationPointer& operation);

    enum class Manner : std::uint8_t {
        orderly,   ///< waits for the collectives that the program has not given up, and for the futures' callbacks
        for_exit,  ///< leaves the collectives to the Runtime's shutdown, which a failing exit status cuts short
        aborting   ///< waits for nothing
    };

    /// Refuses new calls, settles all operations, and lets go of the Runtime.
    void shut_down(Manner manner);

    [[nodiscard]] bool is_shut_down() const noexcept { return is_shut_down_; }
    [[nodiscard]] FutureWatchers& watchers() const noexcept { return *watchers_; }

    const std::shared_ptr<Session> session;
    const Team team;
    std::atomic<std::chrono::milliseconds> timeout;

    /// Held while one operation begins its calls, so that another thread's do not come between. The GIL may be taken
    /// under it. It is recursive for the sake of signal handlers.
    std::recursive_mutex submitting;

private:
    [[nodiscard]] std::exception_ptr timeout_error(const TensorOperation& operation,
                                                   std::chrono::milliseconds limit) const;
    void give_up(const OperationPointer& operation);

    const std::unique_ptr<FutureWatchers> watchers_;
    std::atomic<bool> is_shut_down_ = false;
    std::atomic<bool> has_tracked_ = false;
    std::atomic<Clock::time_point> progressed_at_{};  // when a collective was last found to be done

    std::mutex mutex_;                          // guards the members below; no other lock is taken under it
    std::deque<OperationPointer> collectives_;  // they complete in this order
    std::vector<OperationPointer> messages_;
    std::size_t messages_left_ = 0;  // after the last look at them
};

/// In a catch block: the exception as PyTorch's users expect it, which is a DistBackendError for Tenon's own.
std::exception_ptr current_error_for_torch();

}  // namespace tenon::python
