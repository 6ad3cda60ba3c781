#pragma once

#include "utils/file_descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <string>

namespace tenon::base {

/// Identifies an open file descriptor, so that another process on the node can open the same file through /proc/PID/fd,
/// even if the file has no name. It is plain data, and can be sent as bytes.
struct FdHandle {
    static FdHandle of(int descriptor) {
        struct stat status{};
        ::fstat(descriptor, &status);
        return {::getpid(), descriptor, status.st_dev, status.st_ino};
    }

    /// Returns an empty descriptor if /proc denies access. In another PID namespace, the path may lead to an unrelated
    /// process's file, so the device and the inode are checked first.
    [[nodiscard]] utils::FileDescriptor open() const {
        const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(descriptor);
        struct stat status{};
        if (::stat(path.c_str(), &status) != 0 || status.st_dev != device || status.st_ino != inode) return {};
        return utils::FileDescriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    }

    std::int32_t process;
    std::int32_t descriptor;
    std::uint64_t device;
    std::uint64_t inode;
};

}  // namespace tenon::base
