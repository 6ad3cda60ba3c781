#include "base/progress/progress_thread.hpp"

#include "base/progress/lost_errors.hpp"
#include "utils/at_scope_exit.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"

#include <algorithm>

namespace tenon::base {
namespace {

using std::chrono::nanoseconds;

// A transport with no descriptor is polled at intervals that double from `shortest_slice` up to this.
constexpr nanoseconds longest_poll_interval = std::chrono::milliseconds(1);
constexpr nanoseconds shortest_slice = std::chrono::microseconds(20);

// No sleep is longer, because transports have timeouts of their own that no descriptor signals.
constexpr nanoseconds longest_slice = std::chrono::milliseconds(100);

}  // namespace

ProgressThread::ProgressThread(std::vector<framework::Transport*> transports, Engine& engine)
    : transports_(std::move(transports)), engine_(engine) {
    engine.handoff().open();
    thread_ = utils::quiet_thread("tenon-progress", [this] { run(); });
}

void ProgressThread::stop() noexcept {
    if (!thread_.joinable()) return;
    is_stopping_ = true;
    engine_.handoff().set_alarm();
    thread_.join();
}

void ProgressThread::run() noexcept {
    this_thread.is_background = true;
    try {
        while (!is_stopping_ && !engine_.has_failure()) {
            if (engine_.handoff().has_polled()) {
                engine_.handoff().park();
            } else {
                sleep(engine_.progress_in_background());
            }
        }
    } catch (...) {
        if (expects_disconnects_ || engine_.has_failure()) return;
        utils::report(message_of(std::current_exception()));
        engine_.raise(NodeControlBlock::Cause::transport);
    }
}

void ProgressThread::sleep(bool has_moved) {
    slice_ = has_moved ? shortest_slice : std::clamp(2 * slice_, shortest_slice, longest_poll_interval);
    engine_.handoff().set_asleep(true);
    const utils::AtScopeExit awake([this] { engine_.handoff().set_asleep(false); });
    nanoseconds longest = longest_slice;
    descriptors_.assign(1, {engine_.handoff().alarm(), POLLIN, 0});
    for (framework::Transport* transport : transports_) {
        int descriptor = -1;
        const tenon_status status = transport->prepare_sleep(descriptor);
        if (status == TENON_RETRY) {
            if (!has_moved) std::this_thread::yield();  // a preempted thread may be in the middle of receiving
            return;
        }
        if (transport->component().ok_unless(TENON_DECLINED, status, "prepare_sleep")) {
            descriptors_.push_back({descriptor, POLLIN, 0});
        } else {
            longest = has_moved ? nanoseconds(0) : slice_;
        }
    }
    const timespec timeout{.tv_sec = 0, .tv_nsec = longest.count()};
    if (::ppoll(descriptors_.data(), descriptors_.size(), &timeout, nullptr) <= 0) return;
    if (descriptors_.front().revents != 0) return engine_.handoff().clear_alarm();
    engine_.handoff().note_traffic();
    engine_.wake();
}

}  // namespace tenon::base
