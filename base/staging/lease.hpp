// Files that a live process needs, and that others may remove once it is dead.
#pragma once

#include "base/staging/file.hpp"

#include <string>

namespace tenon::base {

/// The file .tenon-lease-ID in a directory. Its holder locks it, and then writes its kernel's boot id and a note into
/// it.
class Lease {
public:
    static std::string draw_id();

    /// Nothing if it exists. File systems decide that at their server, however late they show new files.
    static std::optional<Lease> try_take(const Path& directory, const std::string& id, const std::string& note = "");

    /// Nothing while the file, or its text, cannot be seen.
    static std::optional<std::string> note_of(const Path& directory, const std::string& id);

    /// Removes those whose holders are dead, and their workshops. Another machine's lock may be invisible here, so its
    /// lease must also be an hour old.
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

/// A folder beside a lease, for what is not finished. It is on the directory's file system, so a rename can publish it.
class TempDir {
public:
    explicit TempDir(const Path& directory);

    [[nodiscard]] Path operator/(const std::string& name) const { return path_ / name; }

private:
    Lease lease_;
    Path path_;
};

}  // namespace tenon::base
