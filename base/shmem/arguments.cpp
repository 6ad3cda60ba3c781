#include "base/shmem/arguments.hpp"

#include <fmt/core.h>

namespace tenon::shmem {

void throw_not(const char* argument, long long value, const char* expected) {
    throw UsageError(fmt::format("{} is {}, and must be {}", argument, value, expected));
}

void throw_null(const char* argument) { throw UsageError(fmt::format("{} is a null pointer", argument)); }

void throw_no_such_pe(const char* argument, int pe, int pes) {
    throw UsageError(fmt::format("{} is {}, and the PEs are 0 to {}", argument, pe, pes - 1));
}

void throw_too_many(std::size_t count) {
    throw UsageError(fmt::format("nelems makes {} elements, which fit in no memory", count));
}

std::size_t extent_of(const char* stride_name, std::ptrdiff_t stride, std::size_t count, std::size_t element) {
    if (stride < 1) throw_not(stride_name, stride, "at least 1");
    return count == 0 ? 0 : bytes_in(bytes_in(count - 1, static_cast<std::size_t>(stride)) + 1, element);
}

}  // namespace tenon::shmem
