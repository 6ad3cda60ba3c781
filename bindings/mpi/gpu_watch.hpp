#pragma once

#include <link.h>

#include <atomic>

namespace tenon::guest {

/// Tells whether this process has loaded a GPU's runtime, at any time so far. From then on, any pointer may be a GPU's.
/// Any thread may ask.
class GpuWatch {
public:
    GpuWatch();

    /// The loader appends each new library to its list. So while the list still ends where it did, this takes three
    /// loads.
    [[nodiscard]] bool has_runtime() {
        if (has_found_.load(std::memory_order_relaxed)) return true;
        return (last_ == nullptr || __atomic_load_n(&last_->l_next, __ATOMIC_RELAXED) != nullptr) && search();
    }

private:
    bool search();

    const link_map* last_ = nullptr;  // the last library at the start, which is kept loaded
    std::atomic<bool> has_found_ = false;
    std::atomic<unsigned long long> loads_searched_ = 0;  // the loader's count of loads, at the last search
};

}  // namespace tenon::guest
