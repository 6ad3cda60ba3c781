// Stands for a Python extension that uses Tenon.
#include <tenon/tenon.hpp>

extern "C" __attribute__((visibility("default"))) int count_ranks() {
    tenon::Runtime runtime;
    runtime.world().barrier();
    return runtime.spawn([&] { return runtime.world().allreduce(1, tenon::sum); }).get();
}
