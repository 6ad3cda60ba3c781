#pragma once

#include <string_view>

namespace tenon::utils {

/// Writes "tenon: MESSAGE" on standard error in one call, so that the lines of different ranks do not mix.
void report(std::string_view message) noexcept;

/// Writes all of `text`, waiting if it must. Returns false, with errno set, on an error.
bool write_all(int descriptor, std::string_view text) noexcept;

}  // namespace tenon::utils
