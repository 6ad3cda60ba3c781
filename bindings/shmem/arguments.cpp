#include "bindings/shmem/arguments.hpp"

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

void throw_misaligned(const char* argument, const void* address, std::size_t size) {
    throw UsageError(fmt::format("{} ({}) is not aligned to its {} bytes", argument, address, size));
}

void throw_no_such_team(const char* argument, shmem_team_t team) {
    if (team == SHMEM_TEAM_INVALID) throw UsageError(fmt::format("{} is SHMEM_TEAM_INVALID", argument));
    throw UsageError(
        fmt::format("{} has been destroyed, by shmem_team_destroy or shmem_finalize, or was never a team", argument));
}

void throw_no_such_context(shmem_ctx_t ctx) {
    if (ctx == SHMEM_CTX_INVALID) throw UsageError("ctx is SHMEM_CTX_INVALID");
    throw UsageError(
        "ctx has been destroyed, by shmem_ctx_destroy, with its team or by shmem_finalize, or was never a context");
}

std::size_t extent_of(const char* stride_name, std::ptrdiff_t stride, std::size_t count, std::size_t element) {
    if (stride < 1) throw_not(stride_name, stride, "at least 1");
    return count == 0 ? 0 : bytes_in(bytes_in(count - 1, static_cast<std::size_t>(stride)) + 1, element);
}

}  // namespace tenon::shmem
