#include "base/node/backing_file.hpp"

#include "base/node/fd_handle.hpp"
#include "utils/bytes.hpp"
#include "utils/errno_text.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace tenon::base {
namespace {

using utils::FileDescriptor;

constexpr mode_t private_to_user = S_IRUSR | S_IWUSR;

FileDescriptor unless_at_limit(FileDescriptor file) {
    if (!file && utils::is_shortage(errno)) throw Error("cannot open the node's shared memory: " + utils::errno_text());
    return file;
}

}  // namespace

FileDescriptor create_memfd() {
    FileDescriptor memfd = unless_at_limit(FileDescriptor(::memfd_create("tenon", MFD_CLOEXEC)));
    return memfd && ::fchmod(memfd.get(), private_to_user) == 0 ? std::move(memfd) : FileDescriptor();
}

std::string handle_of(const FileDescriptor& memfd) {
    const FdHandle handle = FdHandle::of(memfd.get());
    return {reinterpret_cast<const char*>(&handle), sizeof handle};
}

FileDescriptor open_memfd(const std::string& handle) {
    utils::Bytes bytes = std::as_bytes(std::span(handle));
    errno = 0;  // which stays if the handle leads to another file
    return unless_at_limit(utils::take<FdHandle>(bytes).open());
}

NamedFile::NamedFile(Bootstrap& bootstrap, const std::filesystem::path& folder, bool is_required) {
    std::string path = absolute(folder) / fmt::format("tenon-{:016x}", utils::random_token());
    bootstrap.register_cleanup(path);
    if (unless_at_limit(FileDescriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, private_to_user)))) {
        path_ = std::move(path);
    } else if (is_required) {
        const std::string why = utils::errno_text();
        throw SettingError(
            fmt::format("cannot create the node's shared memory file {}: {}. Set memory_directory to a tmpfs folder "
                        "that the node's ranks share",
                        utils::quote(path), why));
    }
}

NamedFile::~NamedFile() {
    if (!path_.empty()) ::unlink(path_.c_str());
}

FileDescriptor open_named_file(const std::string& path) {
    return unless_at_limit(FileDescriptor(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC)));
}

FileDescriptor create_unnamed_file(const std::filesystem::path& folder) {
    return unless_at_limit(FileDescriptor(::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, private_to_user)));
}

}  // namespace tenon::base
