// An LD_PRELOAD library that imitates a shared file system on which new files appear late. Opening a file under
// /shared/ fails with ENOENT until the file is $LATE_MS milliseconds old. Files in a temporary `.work` folder are
// exempt, because only the process that wrote them opens them.
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <cstdarg>
#include <cstdlib>
#include <string>

namespace {

bool is_hidden(const std::string& path, int flags) {
    struct stat status{};
    const char* const delay = std::getenv("LATE_MS");
    if (delay == nullptr || (flags & O_CREAT) != 0 || path.find("/shared/") == std::string::npos ||
        path.find(".work/") != std::string::npos || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
    return std::chrono::system_clock::now().time_since_epoch() - changed < std::chrono::milliseconds(std::stol(delay));
}

}  // namespace

// NOLINTNEXTLINE(modernize-avoid-variadic-functions,readability-inconsistent-declaration-parameter-name): it is libc's
extern "C" [[gnu::visibility("default")]] int open(const char* path, int flags, ...) {
    std::va_list rest;
    va_start(rest, flags);
    const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!is_hidden(path, flags)) return ::openat(AT_FDCWD, path, flags, mode);
    errno = ENOENT;
    return -1;
}
