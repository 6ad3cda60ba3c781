#pragma once

#include "utils/file_descriptor.hpp"

#include <sys/types.h>

#include <string>

namespace tenon::tools {

/// A child process that cleans up if the launcher dies: it kills the ranks' process groups, moves their unread output
/// into --output-dir, and removes the launcher's folder. The kernel's parent-death signal is not enough: it reaches
/// only the launcher's own children, and a rank is often the child of a script. Create it before any thread.
///
/// The watchdog reads these messages from a socket:
///
///     launcher:    a stream's two descriptors     keep_output
///     each rank:   its process group              between fork and exec
///     launcher:    a stream's number              forget_output
///     launcher:    0                              spare_groups
///     end of file                                 the launcher has died, so clean up
class Watchdog {
public:
    /// Also makes a private folder called `name` in TMPDIR.
    explicit Watchdog(const std::string& name);
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;

    /// Removes the folder and ends the watchdog. No rank is killed.
    ~Watchdog();

    /// Empty if it could not be made.
    [[nodiscard]] const std::string& folder() const { return folder_; }

    /// The socket to the watchdog. Writing a process group's id to it registers that group.
    [[nodiscard]] int list() const { return list_.get(); }

    /// If the launcher dies, the watchdog copies what is left in `source` to `file`. `source` must be non-blocking.
    void keep_output(int source, int file) const;

    /// Makes the watchdog close its copy of a source. Sources are numbered from 0, in the order of `keep_output`.
    void forget_output(int number) const;

    /// Unregisters all process groups, so that the watchdog does not kill them.
    void spare_groups() const;

private:
    pid_t id_ = -1;
    std::string folder_;
    utils::FileDescriptor list_;
};

}  // namespace tenon::tools
