#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace tenon::utils {

/// strerror, safe from any thread.
inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

}  // namespace tenon::utils
