// At a limit of the system, PMIx's start crashes, exits or blames its server. These functions find the true cause.
#pragma once

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/quiet_thread.hpp"

#include <tenon/error.hpp>

#include <sys/eventfd.h>

#include <array>
#include <stdexcept>
#include <string>

namespace tenon::base {

/// Throws unless this process can open the files that PMIx_Init needs: four for its event loop, its socket, and one to
/// read with.
inline void require_descriptors_for_pmix() {
    std::array<utils::FileDescriptor, 6> trials;
    for (utils::FileDescriptor& trial : trials) {
        trial = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC));
        if (!trial) throw Error("cannot start PMIx: " + utils::errno_text());
    }
}

/// Call it after PMIx has failed to start. Throws if the system refuses this process another thread.
inline void blame_thread_limit_if_reached() {
    try {
        utils::quiet_thread("tenon-pmix", [] {}).join();
    } catch (const std::runtime_error&) {
        throw Error(std::string("cannot start PMIx's thread: ") + utils::no_more_threads);
    }
}

}  // namespace tenon::base
