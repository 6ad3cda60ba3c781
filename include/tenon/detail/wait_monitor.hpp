#pragma once

#include <tenon/error.hpp>
#include <tenon/export.hpp>

namespace tenon::detail {

/// Lets a language binding end the waits of one thread, for a signal or a timeout. It watches the thread that has made
/// it, until it is destroyed or that thread makes another.
///
/// A wait that is told to stop throws Interrupted. After Binding::wait, Team::probe and Symmetric::wait_until the job
/// can go on. Any other wait is in the middle of a protocol, so it fails the job first.
class TENON_API WaitMonitor {
public:
    WaitMonitor(const WaitMonitor&) = delete;
    WaitMonitor& operator=(const WaitMonitor&) = delete;

    /// Called about every 20 ms, or more often, by a wait that has left its fast path. The caller holds no lock.
    [[nodiscard]] virtual bool should_stop() noexcept = 0;

    /// The calling thread's monitors, from the newest to the oldest. Null ends the list.
    [[nodiscard]] static WaitMonitor* innermost() noexcept;
    [[nodiscard]] WaitMonitor* outer() const noexcept { return outer_; }

protected:
    WaitMonitor() noexcept;
    ~WaitMonitor();

private:
    WaitMonitor* outer_;
};

class TENON_API Interrupted : public Error {
public:
    using Error::Error;
};

}  // namespace tenon::detail
