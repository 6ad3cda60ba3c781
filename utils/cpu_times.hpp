#pragma once

#include <chrono>
#include <ctime>

namespace tenon::utils {

/// The CPU time that this process has used so far.
struct CpuTimes {
    static CpuTimes now() {
        const auto read = [](clockid_t clock) {
            timespec time{};
            ::clock_gettime(clock, &time);
            return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
        };
        const std::chrono::nanoseconds own = read(CLOCK_THREAD_CPUTIME_ID);
        return {own, read(CLOCK_PROCESS_CPUTIME_ID) - own};
    }

    std::chrono::nanoseconds of_this_thread;
    std::chrono::nanoseconds of_other_threads;
};

}  // namespace tenon::utils
