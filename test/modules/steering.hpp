// What a test and the transport `steered` (transport.cpp) share. Each rank has its own.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstddef>

namespace tenon::test {

struct Steering {
    /// Null unless the job uses that transport.
    static Steering* find() {
        void* const module =
            ::dlopen(TENON_TEST_DIR "/modules/good/tenon_transport_steered.so", RTLD_NOW | RTLD_NOLOAD);
        if (module == nullptr) return nullptr;
        auto* const found = static_cast<Steering*>(::dlsym(module, "tenon_test_steering"));
        ::dlclose(module);
        return found->is_open ? found : nullptr;
    }

    /// Holds back the next `count` puts, gets and atomics that the transport accepts, until `release`.
    void hold(int count) {
        releases = false;
        to_hold = count;
    }
    void release() {
        to_hold = 0;
        releases = true;
    }

    void reset() {
        release();
        is_unaided = is_deaf = declines_late = fails = false;
    }

    std::atomic<bool> is_open = false;
    std::atomic<int> to_hold = 0;
    std::atomic<bool> releases = false;
    std::atomic<int> held = 0;
    std::atomic<std::size_t> packets_sent = 0;
    std::atomic<bool> is_unaided = false;     ///< only the main thread receives and completes anything
    std::atomic<bool> is_deaf = false;        ///< no packet is received
    std::atomic<bool> declines_late = false;  ///< operations complete with TENON_DECLINED
    std::atomic<bool> fails = false;          ///< operations complete with TENON_ERROR
};

}  // namespace tenon::test
