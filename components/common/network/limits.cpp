#include "components/common/network/limits.hpp"

#include "utils/file_descriptor.hpp"

#include <linux/capability.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <fstream>

namespace tenon::network {
namespace {

// CAP_IPC_LOCK lifts the limit only in the first user namespace, which is the one that maps all users.
bool may_pin_without_limit() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    if (::syscall(SYS_capget, &header, sets.data()) != 0 || (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) == 0)
        return false;
    std::uint64_t inside = 0;
    std::uint64_t outside = 0;
    std::uint64_t users = 0;
    return !(std::ifstream("/proc/self/uid_map") >> inside >> outside >> users) || users == UINT32_MAX;
}

}  // namespace

std::optional<std::size_t> pin_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || may_pin_without_limit())
        return std::nullopt;
    return limit.rlim_cur;
}

std::string advice_on(int error) {
    if (rlimit files{}; error == EMFILE && ::getrlimit(RLIMIT_NOFILE, &files) == 0)
        return ". A process may have " + std::to_string(files.rlim_cur) + " open files. Raise `ulimit -n`";
    if (error == ENFILE) return ". The machine is out of open files. Raise fs.file-max";
    if (const std::optional<std::size_t> limit = error == ENOMEM ? pin_limit() : std::nullopt)
        return ". A process may lock " + std::to_string(*limit >> 10) + " KiB of memory. Raise `ulimit -l`";
    return {};
}

// The limit is not simply set to the hard one, because a program that calls select() relies on a low one.
void make_room_for_files(std::size_t count) {
    constexpr rlim_t for_the_program = 768;
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count + for_the_program) return;
    limit.rlim_cur = std::min(limit.rlim_max, std::max(limit.rlim_cur, for_the_program) + count);
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

bool are_files_scarce() {
    std::array<utils::FileDescriptor, 32> probes;
    for (utils::FileDescriptor& probe : probes) {
        probe = utils::FileDescriptor(::eventfd(0, EFD_CLOEXEC));
        if (!probe) return errno == EMFILE;
    }
    return false;
}

}  // namespace tenon::network
