#include "bindings/mpi/gpu_watch.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace tenon::guest {
namespace {

struct GpuRuntime {
    std::string_view library;
    /// Distributions link UCX, libfabric and hwloc to some runtimes. Those count only on a machine with this file.
    const char* device;
};

constexpr std::array gpu_runtimes = {
    GpuRuntime{"libcuda.so", nullptr},
    GpuRuntime{"libhsa-runtime64.so", "/dev/kfd"},
    GpuRuntime{"libamdhip64.so", "/dev/kfd"},
    GpuRuntime{"libze_intel_gpu.so", nullptr},  // the driver behind Level Zero
    GpuRuntime{"libigdrcl.so", nullptr},        // Intel's OpenCL, whose device memory has plain pointers
};

bool is_gpu_runtime(std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return std::ranges::any_of(gpu_runtimes, [&](const GpuRuntime& one) {
        return name.starts_with(one.library) && (one.device == nullptr || ::access(one.device, F_OK) == 0);
    });
}

/// Calls `visit` for each loaded object, until that returns false.
template <class Visit>
void visit_libraries(Visit visit) {
    ::dl_iterate_phdr([](dl_phdr_info* library, std::size_t /*size*/,
                         void* its) { return (*static_cast<Visit*>(its))(*library) ? 0 : 1; },
                      &visit);
}

}  // namespace

GpuWatch::GpuWatch() {
    std::string name;
    visit_libraries([&](const dl_phdr_info& library) {
        name = library.dlpi_name;
        return true;
    });
    if (void* const handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD))
        ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&last_));
    search();
}

// The release store lets a thread that skips the search see what an earlier search has found.
bool GpuWatch::search() {
    const unsigned long long searched = loads_searched_.load(std::memory_order_acquire);
    unsigned long long loads = 0;
    visit_libraries([&](const dl_phdr_info& library) {
        loads = library.dlpi_adds;
        if (loads != searched && is_gpu_runtime(library.dlpi_name)) has_found_.store(true, std::memory_order_relaxed);
        return loads != searched;
    });
    if (loads != searched) loads_searched_.store(loads, std::memory_order_release);
    return has_found_.load(std::memory_order_relaxed);
}

}  // namespace tenon::guest
