#include "base/node/node_file.hpp"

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
using utils::StringList;

constexpr mode_t private_to_user = S_IRUSR | S_IWUSR;

struct Unlinker {
    Unlinker() = default;
    Unlinker(const Unlinker&) = delete;
    Unlinker& operator=(const Unlinker&) = delete;
    ~Unlinker() {
        if (!path.empty()) ::unlink(path.c_str());
    }
    std::string path;
};

[[noreturn]] void refuse(const char* action, const std::string& path) {
    const std::string why = utils::errno_text();
    throw SettingError(
        fmt::format("cannot {} the node's shared memory file {}: {}. Set memory_directory to a tmpfs folder that "
                    "the node's ranks share",
                    action, utils::quote(path), why));
}

}  // namespace

NodeFileExchange::NodeFileExchange(Bootstrap& bootstrap, BootstrapAgreement& agreement)
    : bootstrap_(bootstrap), agreement_(agreement) {
    if (!is_leader()) return;
    memfd_ = FileDescriptor(::memfd_create("tenon", MFD_CLOEXEC));
    if (memfd_ && ::fchmod(memfd_.get(), private_to_user) != 0) memfd_ = {};
    const FdHandle handle = FdHandle::of(memfd_.get());
    bootstrap_.put("memfd", std::string(reinterpret_cast<const char*>(&handle), sizeof handle));
}

bool NodeFileExchange::is_leader() const {
    return bootstrap_.proc_info().rank == bootstrap_.proc_info().local_ranks.front();
}

FileDescriptor NodeFileExchange::open_leaders_memfd() const {
    const std::string handle = bootstrap_.get(bootstrap_.proc_info().local_ranks.front(), "memfd");
    utils::Bytes bytes = std::as_bytes(std::span(handle));
    return utils::take<FdHandle>(bytes).open();
}

NodeFile NodeFileExchange::finish(bool may_use_memfd, const std::filesystem::path& folder) && {
    agreement_.attempt([&] {
        if (may_use_memfd && !is_leader()) memfd_ = open_leaders_memfd();
    });
    const StringList result = agreement_.agree(may_use_memfd && memfd_ ? StringList() : StringList{"no memfd"},
                                               [](StringList& lower, const StringList& higher, int /*first*/) {
                                                   if (lower.empty()) lower = higher;
                                               });
    return result.empty() ? NodeFile{std::move(memfd_), "a memfd"} : share_file_in(folder);
}

NodeFile NodeFileExchange::share_file_in(const std::filesystem::path& folder) {
    NodeFile file{{}, folder};
    Unlinker name;
    if (is_leader()) {
        agreement_.attempt([&] {
            if (bootstrap_.proc_info().local_ranks.size() == 1) {
                file.descriptor =
                    FileDescriptor(::open(folder.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, private_to_user));
                if (file.descriptor) return;
            }
            const std::string path = absolute(folder) / fmt::format("tenon-{:016x}", utils::random_token());
            bootstrap_.register_cleanup(path);
            file.descriptor =
                FileDescriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, private_to_user));
            if (!file.descriptor) refuse("create", path);
            name.path = path;
            bootstrap_.put("node-file", path);
        });
    }
    agreement_.agree();
    agreement_.attempt([&] {
        if (is_leader()) return;
        const std::string path = bootstrap_.get(bootstrap_.proc_info().local_ranks.front(), "node-file");
        file.descriptor = FileDescriptor(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
        if (!file.descriptor) refuse("open", path);
    });
    agreement_.agree();
    return file;
}

}  // namespace tenon::base
