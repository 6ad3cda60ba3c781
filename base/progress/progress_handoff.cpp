#include "base/progress/progress_handoff.hpp"

#include "utils/errno_text.hpp"

#include <tenon/error.hpp>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>

namespace tenon::base {
namespace {

// The progress thread takes over at most this long after the program's last poll.
constexpr std::chrono::nanoseconds takeover_delay = std::chrono::milliseconds(2);
constexpr unsigned most_polls_per_clock = 32;

}  // namespace

void ProgressHandoff::open() {
    alarm_ = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (alarm_) timer_ = utils::FileDescriptor(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (!timer_) throw Error("cannot start the progress thread: " + utils::errno_text());
}

void ProgressHandoff::set_alarm() const noexcept { ::eventfd_write(alarm_.get(), 1); }

void ProgressHandoff::clear_alarm() const noexcept {
    eventfd_t rings = 0;
    ::eventfd_read(alarm_.get(), &rings);
}

void ProgressHandoff::park() noexcept {
    timer_set_at_.store({}, relaxed);
    clock_read_at_.store({}, relaxed);
    postpone_timer();
    is_parked_ = true;
    std::array<pollfd, 2> watched = {{{alarm_.get(), POLLIN, 0}, {timer_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    is_parked_ = false;
    if (watched.front().revents != 0) clear_alarm();
    polls_.store(std::min(polls_.load(relaxed), 1U), relaxed);  // too few polls to postpone the timer do not count
}

// Setting the timer also clears an earlier expiry. While polls are frequent, fewer of them read the clock.
void ProgressHandoff::postpone_timer() noexcept {
    const auto now = std::chrono::steady_clock::now();
    const bool is_soon = now - clock_read_at_.exchange(now, relaxed) < takeover_delay / 8;
    polls_per_clock_.store(is_soon ? most_polls_per_clock : min_active_polls, relaxed);
    if (now - timer_set_at_.load(relaxed) < takeover_delay / 2) return;
    timer_set_at_.store(now, relaxed);
    const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = takeover_delay.count()}};
    ::timerfd_settime(timer_.get(), 0, &once, nullptr);
}

}  // namespace tenon::base
