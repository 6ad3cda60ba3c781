// File operations for staging, which report a failure as an Error that names the file.
#pragma once

#include "utils/bytes.hpp"
#include "utils/file_descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace tenon::base {

using Path = std::filesystem::path;

/// Throws Error with errno's text: "cannot write '/a/b': No space left on device".
[[noreturn]] void fail_on_file(const char* action, const Path& path);

/// Calls lstat, so a symbolic link is not followed. Returns nothing if the path does not exist.
std::optional<struct stat> status_of(const Path& path);

void make_folders(const Path& path);
void rename_file(const Path& from, const Path& to);

/// An open file or folder.
class File {
public:
    explicit File(Path path, int flags = O_RDONLY, mode_t mode = 0666);

    /// Returns nothing, and leaves errno set, if the file cannot be opened.
    static std::optional<File> try_open(const Path& path, int flags = O_RDONLY, mode_t mode = 0666);

    [[nodiscard]] int descriptor() const { return descriptor_.get(); }
    [[nodiscard]] const Path& path() const { return path_; }
    [[nodiscard]] struct stat status() const;

    /// Fills all of `bytes`. Throws if the file is too short.
    void read(std::uint64_t offset, std::span<std::byte> bytes) const;

    /// Reads the range in small parts, and calls `use` with the file offset and the bytes of each.
    void read_in_parts(std::uint64_t offset, std::uint64_t size,
                       const std::function<void(std::uint64_t, utils::Bytes)>& use) const;

    /// Returns the file's contents, cut off after `longest` bytes.
    [[nodiscard]] std::string text(std::size_t longest) const;

    /// A large write also starts the write-back to disk, so that a later `sync` has little left to do.
    void write(std::uint64_t offset, utils::Bytes bytes) const;
    void write_text(std::string_view text) const { write(0, std::as_bytes(std::span(text))); }

    void set_mode(mode_t mode) const;
    void sync() const;

private:
    File(Path path, utils::FileDescriptor descriptor) : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

    Path path_;
    utils::FileDescriptor descriptor_;
};

}  // namespace tenon::base
