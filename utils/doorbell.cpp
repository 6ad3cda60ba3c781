#include "utils/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace tenon::utils {

void Doorbell::sleep(Ticket ticket, std::chrono::nanoseconds longest) noexcept {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(longest);
    const timespec timeout{.tv_sec = seconds.count(), .tv_nsec = (longest - seconds).count()};
    ::syscall(SYS_futex, &word_, FUTEX_WAIT, ticket, &timeout, nullptr, 0);
}

void Doorbell::wake(Ticket seen) noexcept {
    // Adding one clears bit 0, so a stream of messages pays for only one system call. If the exchange fails, another
    // notifier has succeeded and wakes the waiters.
    if (word_.compare_exchange_strong(seen, seen + 1, std::memory_order_seq_cst)) {
        ::syscall(SYS_futex, &word_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
    }
}

}  // namespace tenon::utils
