#pragma once

#include "utils/file_descriptor.hpp"

#include <sys/types.h>

namespace tenon::tools {

/// A process that kills the ranks' process groups if the launcher dies. The kernel does that only for the launcher's
/// own children, and a rank is often the child of a script. Make it before any thread.
class Watchdog {
public:
    Watchdog();
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;

    /// Ends it, with nothing killed.
    ~Watchdog();

    /// Writing a group's id here puts that group under watch.
    [[nodiscard]] int list() const { return list_.get(); }

private:
    pid_t id_ = -1;
    utils::FileDescriptor list_;
};

}  // namespace tenon::tools
