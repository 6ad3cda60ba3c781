#pragma once

#include "utils/file_descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <string>

namespace tenon::base {

/// Lets another process of the node open a file that has no name, through /proc.
struct FdHandle {
    static FdHandle of(int descriptor) {
        struct stat status{};
        ::fstat(descriptor, &status);
        return {::getpid(), descriptor, status.st_dev, status.st_ino};
    }

    /// Empty if /proc is closed. In another process namespace the path is some other process's file, which is not ours
    /// to open.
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
