#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace tenon::utils {

/// 64 bits that nobody can guess.
inline std::uint64_t random_token() {
    std::uint64_t token = 0;
    while (::getrandom(&token, sizeof token, 0) != sizeof token) {
        if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "getrandom");
    }
    return token;
}

}  // namespace tenon::utils
