#pragma once

#include "utils/file_descriptor.hpp"

#include <sys/types.h>

#include <string>

namespace tenon::tools {

/// A process that cleans up if the launcher dies: it kills the ranks' process groups, moves their unread output into
/// --output-dir, and removes the launcher's folder. The kernel kills only the launcher's own children, and a rank is
/// often the child of a script. Make it before any thread.
class Watchdog {
public:
    /// It makes a private folder of that name in TMPDIR.
    explicit Watchdog(const std::string& name);
    Watchdog(const Watchdog&) = delete;
    Watchdog& operator=(const Watchdog&) = delete;

    /// Removes the folder, with nothing killed.
    ~Watchdog();

    /// Empty if it could not be made.
    [[nodiscard]] const std::string& folder() const { return folder_; }

    /// Writing a group's id here puts that group under watch.
    [[nodiscard]] int list() const { return list_.get(); }

    /// What the launcher leaves unread in `source`, which does not block, goes to `file`.
    void keep_output(int source, int file) const;

    /// Closes its copy of the source that `keep_output` got as that number, counted from 0.
    void forget_output(int number) const;

    /// The groups so far are no longer its concern.
    void spare_groups() const;

private:
    pid_t id_ = -1;
    std::string folder_;
    utils::FileDescriptor list_;
};

}  // namespace tenon::tools
