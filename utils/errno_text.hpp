#pragma once

#include <sys/resource.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace tenon::utils {

/// strerror, safe from any thread. If the process has no descriptor left, the text also gives the limit.
inline std::string errno_text(int code = errno) {
    std::string text = std::generic_category().message(code);
    if (rlimit limit{}; code == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0)
        text += " (`ulimit -n` is " + std::to_string(limit.rlim_cur) + ")";
    return text;
}

/// Whether a call that opens something has failed for lack of descriptors or of the kernel's memory. Such an error says
/// nothing about what was to be opened.
constexpr bool is_shortage(int code) { return code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS; }

}  // namespace tenon::utils
