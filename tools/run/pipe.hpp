#pragma once

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>

#include <array>

namespace tenon::tools {

struct Pipe {
    Pipe() {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
            throw Error("cannot make a pipe: " + utils::errno_text() + ". Start fewer ranks, or raise the limit");
        }
        reader = utils::FileDescriptor(ends[0]);
        writer = utils::FileDescriptor(ends[1]);
    }

    utils::FileDescriptor reader;
    utils::FileDescriptor writer;
};

}  // namespace tenon::tools
