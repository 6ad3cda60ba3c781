// The standard's environment variables.
#pragma once

#include <cstddef>
#include <optional>

namespace tenon::shmem {

/// SHMEM_SYMMETRIC_SIZE, if it is set. Throws SettingError.
std::optional<std::size_t> symmetric_size();

/// Whether SHMEM_DEBUG is set.
bool is_debugging();

/// What SHMEM_VERSION and SHMEM_INFO ask for.
void print_what_is_asked();

}  // namespace tenon::shmem
