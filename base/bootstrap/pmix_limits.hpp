// At a limit of the system, PMIx's start crashes, exits or blames its server. These functions find the true cause.
#pragma once

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/quiet_thread.hpp"

#include <tenon/error.hpp>

#include <pwd.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace tenon::base {

/// Throws unless this process has the address space and the descriptors that PMIx_Init needs. The descriptors are four
/// for its event loop, its socket, and one to read files with.
inline void require_room_for_pmix() {
    constexpr std::size_t address_space = std::size_t{48} << 20;
    void* const room = ::mmap(nullptr, address_space, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) throw OutOfMemory("cannot start PMIx: " + utils::errno_text());
    ::munmap(room, address_space);

    std::array<utils::FileDescriptor, 6> trials;
    for (utils::FileDescriptor& trial : trials) {
        trial = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC));
        if (!trial) throw Error("cannot start PMIx: " + utils::errno_text());
    }
}

/// PMIx crashes if a user has neither HOME nor an entry in passwd, as in many containers. For such a user, HOME is set
/// while this object exists.
class HomeForPmix {
public:
    HomeForPmix() {
        if (is_lacking_) ::setenv("HOME", "/nonexistent", 1);
    }
    HomeForPmix(const HomeForPmix&) = delete;
    HomeForPmix& operator=(const HomeForPmix&) = delete;
    ~HomeForPmix() {
        if (is_lacking_) ::unsetenv("HOME");
    }

private:
    bool is_lacking_ = std::getenv("HOME") == nullptr && ::getpwuid(::geteuid()) == nullptr;
};

/// Call it after PMIx has failed to start. Throws if the system refuses this process another thread.
inline void blame_thread_limit_if_reached() {
    try {
        utils::quiet_thread("tenon-pmix", [] {}).join();
    } catch (const std::runtime_error& error) {
        throw Error(error.what());
    }
}

}  // namespace tenon::base
