#include "base/progress/trace.hpp"

#include "base/progress/thread_state.hpp"

#include <unistd.h>

#include <mutex>
#include <utility>

namespace tenon::base {

Trace::Trace(std::size_t limit)
    : limit_(limit),
      offset_(std::chrono::system_clock::now().time_since_epoch() -
              std::chrono::steady_clock::now().time_since_epoch()) {}

std::int64_t Trace::now() const noexcept {
    return (std::chrono::steady_clock::now().time_since_epoch() + offset_).count();
}

void Trace::record(Event event) noexcept {
    static thread_local const pid_t thread = ::gettid();
    event.end = now();
    event.thread = this_thread.track != 0 ? this_thread.track : thread;
    event.worker = this_thread.worker;
    const std::scoped_lock lock(lock_);
    try {
        if (record_.events.size() < limit_) return record_.events.push_back(event);
    } catch (const std::bad_alloc&) {
        limit_ = 0;
    }
    ++record_.dropped;
}

Trace::Record Trace::take() {
    const std::scoped_lock lock(lock_);
    return std::exchange(record_, {});
}

}  // namespace tenon::base
