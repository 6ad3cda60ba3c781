// Marks temporary files as belonging to a live process, so that other processes can remove them once it has died.
#pragma once

#include "base/staging/file.hpp"

#include <string>

namespace tenon::base {

/// Owns the file .tenon-lease-ID in a directory. The holder locks the file with flock, and then writes its kernel's
/// boot id and a note into it. The lock guards no data, and only shows that the holder is alive: other processes test
/// it without blocking.
class Lease {
public:
    static std::string draw_id();

    /// Creates the lease, or returns nothing if it exists. A network file system decides this at its server, so exactly
    /// one caller succeeds, even if clients see new files only after a delay.
    static std::optional<Lease> try_take(const Path& directory, const std::string& id, const std::string& note = "");

    /// Reads the note of another process's lease. Returns nothing while the file or its text is not yet visible here.
    static std::optional<std::string> note_of(const Path& directory, const std::string& id);

    /// Removes the leases whose holders have died, together with their TempDirs. A lock that is held on another machine
    /// may be invisible here, so a lease from another machine must also be an hour old.
    static void sweep(const Path& directory) noexcept;

    Lease(Lease&& other) noexcept : file_(std::exchange(other.file_, std::nullopt)) {}
    Lease& operator=(Lease other) noexcept {
        std::swap(file_, other.file_);
        return *this;
    }
    ~Lease();

    [[nodiscard]] const Path& path() const { return file_->path(); }

private:
    explicit Lease(File file) : file_(std::move(file)) {}

    std::optional<File> file_;
};

/// A folder for unfinished files, with a Lease of its own. It lies inside `directory`, and so on the same file system,
/// where a rename can publish a finished file. The destructor removes the folder.
class TempDir {
public:
    explicit TempDir(const Path& directory);

    [[nodiscard]] Path operator/(const std::string& name) const { return path_ / name; }

private:
    Lease lease_;
    Path path_;
};

}  // namespace tenon::base
