#include "base/staging/file.hpp"

#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace tenon::base {
namespace {

constexpr std::uint64_t part_size = std::uint64_t{256} << 10;

}  // namespace

void fail_on_file(const char* action, const Path& path) {
    const std::string why = utils::errno_text();
    throw Error(fmt::format("cannot {} {}: {}", action, utils::quote(path.native()), why));
}

std::optional<struct stat> status_of(const Path& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0) return status;
    if (errno != ENOENT && errno != ENOTDIR) fail_on_file("look at", path);
    return std::nullopt;
}

void make_folders(const Path& path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    errno = error.value();
    if (error) fail_on_file("make the directory", path);
}

void rename_file(const Path& from, const Path& to) {
    if (::rename(from.c_str(), to.c_str()) != 0) fail_on_file("move a file to", to);
}

File::File(Path path, int flags, mode_t mode) : path_(std::move(path)) {
    std::optional<File> opened = try_open(path_, flags, mode);
    if (!opened) fail_on_file((flags & O_CREAT) != 0 ? "create" : "open", path_);
    descriptor_ = std::move(opened->descriptor_);
}

// O_NONBLOCK keeps the call from hanging if the path turns out to be a named pipe.
std::optional<File> File::try_open(const Path& path, int flags, mode_t mode) {
    utils::FileDescriptor descriptor(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode));
    return descriptor ? std::optional(File(path, std::move(descriptor))) : std::nullopt;
}

struct stat File::status() const {
    struct stat status{};
    if (::fstat(descriptor(), &status) != 0) fail_on_file("look at", path_);
    return status;
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count = TEMP_FAILURE_RETRY(
            ::pread(descriptor(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)));
        if (count < 0) fail_on_file("read", path_);
        if (count == 0) throw Error(utils::quote(path_.native()) + " has become shorter while it was read");
        done += static_cast<std::size_t>(count);
    }
}

void File::read_in_parts(std::uint64_t offset, std::uint64_t size,
                         const std::function<void(std::uint64_t, utils::Bytes)>& use) const {
    std::vector<std::byte> buffer(std::min(size, part_size));
    for (const std::uint64_t end = offset + size; offset < end; offset += buffer.size()) {
        const std::span part = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), end - offset));
        read(offset, part);
        use(offset, part);
    }
}

std::string File::text(std::size_t longest) const {
    std::string text(std::min(longest, static_cast<std::size_t>(status().st_size)), '\0');
    read(0, std::as_writable_bytes(std::span(text)));
    return text;
}

void File::write(std::uint64_t offset, utils::Bytes bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t count = TEMP_FAILURE_RETRY(
            ::pwrite(descriptor(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)));
        if (count < 0) fail_on_file("write", path_);
        done += static_cast<std::size_t>(count);
    }
    if (bytes.size() >= part_size)
        ::sync_file_range(descriptor(), static_cast<off_t>(offset), std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
}

void File::set_mode(mode_t mode) const {
    if (::fchmod(descriptor(), mode) != 0) fail_on_file("set the mode of", path_);
}

// EINVAL is ignored, because some file systems cannot sync a folder.
void File::sync() const {
    if (TEMP_FAILURE_RETRY(::fsync(descriptor())) != 0 && errno != EINVAL) fail_on_file("write", path_);
}

}  // namespace tenon::base
