// Finds the pages of a range that have been touched, and so hold memory or swap, without touching any other.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace tenon::base {

/// Is called for each run of touched pages, in order, with its offset in the range and its size. Where the kernel
/// cannot tell, pages count as touched.
using VisitTouched = std::function<void(std::size_t offset, std::size_t size)>;

/// For a range of a sparse file. Reading a hole through a mapping fills it, so a page that was only read is touched.
void for_each_touched_in_file(int file, std::uint64_t start, std::size_t size, const VisitTouched& visit);

enum class PrivatePages : std::uint8_t {
    readable,  ///< all that may hold data
    owned,     ///< only those that a write would not have to allocate first
};

/// For private memory of a process, or of this one if `process` is 0. `start` is the address of a page.
void for_each_touched_in_process(pid_t process, std::uintptr_t start, std::size_t size, PrivatePages kind,
                                 const VisitTouched& visit);

}  // namespace tenon::base
