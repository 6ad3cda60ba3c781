#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace tenon {

/// Describes a group of processes that another library has started, so that Tenon can bootstrap over that library's
/// allgather. mpi.hpp makes one from a communicator. It is used only by the call that it is given to, on that call's
/// thread.
struct Gathering {
    int rank = 0;
    int size = 1;

    /// Collective. Leaves every process's `own` in `all`, in the order of the ranks. It throws if it fails.
    std::function<void(std::span<const std::byte> own, std::span<std::byte> all)> allgather;
};

}  // namespace tenon
