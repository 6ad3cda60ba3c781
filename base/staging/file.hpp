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

/// Nothing if there is no such name. It follows no link at the end.
std::optional<struct stat> status_of(const Path& path);

void make_folders(const Path& path);
void rename_file(const Path& from, const Path& to);

/// An open file or folder. Every failure is an Error that names it.
class File {
public:
    explicit File(Path path, int flags = O_RDONLY, mode_t mode = 0666);

    /// Nothing, with errno set, if it cannot be opened.
    static std::optional<File> try_open(const Path& path, int flags = O_RDONLY, mode_t mode = 0666);

    [[nodiscard]] int descriptor() const { return descriptor_.get(); }
    [[nodiscard]] const Path& path() const { return path_; }
    [[nodiscard]] struct stat status() const;

    /// The file must have that many bytes there.
    void read(std::uint64_t offset, std::span<std::byte> bytes) const;

    /// Hands `use` that range in small parts, each with its offset.
    void read_in_parts(std::uint64_t offset, std::uint64_t size,
                       const std::function<void(std::uint64_t, utils::Bytes)>& use) const;

    /// At most `longest` bytes.
    [[nodiscard]] std::string text(std::size_t longest) const;

    /// It also sends the bytes on their way to the disk, so that `sync` has little left to do.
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
