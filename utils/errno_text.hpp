#pragma once

#include "utils/system_limits.hpp"

#include <cerrno>
#include <new>
#include <string>
#include <system_error>

namespace tenon::utils {

/// strerror, safe from any thread. If a limit of the system can cause the error, the text gives it too.
[[gnu::cold]] inline std::string errno_text(int code = errno) {
    const int errno_before = errno;
    std::string text = with_limits(std::generic_category().message(code), limits_behind(code));
    errno = errno_before;
    return text;
}

/// The exception's message. That of std::bad_alloc names no cause, so it is replaced.
[[gnu::cold]] inline std::string message_of(const std::exception& error) {
    return dynamic_cast<const std::bad_alloc*>(&error) == nullptr ? error.what() : errno_text(ENOMEM);
}

/// Whether a call that opens something has failed for lack of descriptors or of the kernel's memory. Such an error says
/// nothing about what was to be opened.
constexpr bool is_shortage(int code) { return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS; }

}  // namespace tenon::utils
