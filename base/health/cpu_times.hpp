#pragma once

#include <sys/resource.h>

#include <chrono>

namespace tenon::base {

/// The CPU time that this process has used so far, split between the calling thread and all others.
struct CpuTimes {
    struct Use {
        std::chrono::microseconds time;
        long sleeps;  ///< voluntary context switches
    };

    static CpuTimes now() {
        const auto read = [](int whose) {
            rusage usage{};
            ::getrusage(whose, &usage);
            return Use{std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                           std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec),
                       usage.ru_nvcsw};
        };
        const Use own = read(RUSAGE_THREAD);
        const Use all = read(RUSAGE_SELF);
        return {own, {all.time - own.time, all.sleeps - own.sleeps}};
    }

    Use of_this_thread;
    Use of_other_threads;
};

}  // namespace tenon::base
