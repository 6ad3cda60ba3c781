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

constexpr std::chrono::nanoseconds longest_absence = std::chrono::milliseconds(2);
constexpr unsigned most_polls_per_clock = 32;

}  // namespace

void ProgressHandoff::open() {
    alarm_ = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (alarm_) timer_ = utils::FileDescriptor(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (!timer_) throw Error("cannot start the progress thread: " + utils::errno_text());
}

void ProgressHandoff::ring_alarm() const noexcept { ::eventfd_write(alarm_.get(), 1); }

void ProgressHandoff::silence_alarm() const noexcept {
    eventfd_t rings = 0;
    ::eventfd_read(alarm_.get(), &rings);
}

void ProgressHandoff::stand_aside() noexcept {
    timer_set_at_.store({}, relaxed);
    clock_read_at_.store({}, relaxed);
    put_off_timer();
    is_aside_ = true;
    std::array<pollfd, 2> watched = {{{alarm_.get(), POLLIN, 0}, {timer_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    is_aside_ = false;
    if (watched.front().revents != 0) silence_alarm();
    polls_.store(std::min(polls_.load(relaxed), 1U), relaxed);  // they were not enough to put the timer off
}

// Setting it also clears an expiry. While polls come thick and fast, fewer of them read the clock.
void ProgressHandoff::put_off_timer() noexcept {
    const auto now = std::chrono::steady_clock::now();
    const bool is_soon = now - clock_read_at_.exchange(now, relaxed) < longest_absence / 8;
    polls_per_clock_.store(is_soon ? most_polls_per_clock : polls_in_earnest, relaxed);
    if (now - timer_set_at_.load(relaxed) < longest_absence / 2) return;
    timer_set_at_.store(now, relaxed);
    const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = longest_absence.count()}};
    ::timerfd_settime(timer_.get(), 0, &once, nullptr);
}

}  // namespace tenon::base
