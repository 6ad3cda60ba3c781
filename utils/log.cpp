#include "utils/log.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <new>
#include <string>

namespace tenon::utils {

void report(std::string_view message) noexcept {
    try {
        write_all(STDERR_FILENO, "tenon: " + std::string(message) + '\n');
    } catch (const std::bad_alloc&) {
        write_all(STDERR_FILENO, message);
    }
}

bool write_all(int descriptor, std::string_view text) noexcept {
    while (!text.empty()) {
        const ssize_t written = ::write(descriptor, text.data(), text.size());
        if (written >= 0) {
            text.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno == EAGAIN) {
            pollfd writable{.fd = descriptor, .events = POLLOUT, .revents = 0};
            ::poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

}  // namespace tenon::utils
