#include "tools/run/watchdog.hpp"

#include "tools/run/rank_output.hpp"
#include "utils/log.hpp"
#include "utils/quiet_thread.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <tuple>
#include <utility>
#include <vector>

namespace tenon::tools {
namespace {

// Commands that are sent in place of a group's id. `forget_first_output - n` means forget_output(n).
constexpr pid_t forget_all = 0;
constexpr pid_t forget_first_output = -2;

/// A source and its file.
using OutputEnds = std::array<int, 2>;

/// One message to the watchdog: a process group, or a stream's descriptors.
struct ListEntry {
    ListEntry() {
        header.msg_iov = &content;
        header.msg_iovlen = 1;
        header.msg_control = control.data();
        header.msg_controllen = control.size();
    }
    ListEntry(const ListEntry&) = delete;
    ListEntry& operator=(const ListEntry&) = delete;

    pid_t group = -1;
    iovec content{&group, sizeof group};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(OutputEnds))> control{};
    msghdr header{};
};

// A rank that has just been killed may still complete a write, so this waits a moment for the source's end.
void save_unread(OutputEnds ends, std::chrono::steady_clock::time_point deadline) {
    std::array<char, 65536> buffer;
    for (std::size_t saved = 0; saved < most_unread_output;) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        pollfd source{ends[0], POLLIN, 0};
        ::poll(&source, 1, std::max(0, static_cast<int>(left.count())));
        const ssize_t count = TEMP_FAILURE_RETRY(::read(ends[0], buffer.data(), buffer.size()));
        if (count <= 0 || !utils::write_all(ends[1], {buffer.data(), static_cast<std::size_t>(count)})) return;
        saved += static_cast<std::size_t>(count);
    }
}

// PMIx's server does not start if it cannot make its files.
bool has_room_for_files(const std::filesystem::path& folder) {
    constexpr fsfilcnt_t needed = 8;
    struct statvfs space{};
    return ::statvfs(folder.c_str(), &space) != 0 || space.f_files == 0 || space.f_favail >= needed;
}

void remove_folder(const std::string& folder) {
    std::error_code ignored;
    if (!folder.empty()) std::filesystem::remove_all(folder, ignored);
}

// The watchdog process. It reads messages until the launcher's end of the socket closes, and then cleans up.
[[noreturn]] void watch(int list, const std::string& folder) {
    ::setpgid(0, 0);  // out of reach of what kills the launcher's group
    ::prctl(PR_SET_NAME, "watchdog");
    for (int stream = 0; stream < 3; ++stream) ::close(stream);
    rlimit open_files{};
    ::getrlimit(RLIMIT_NOFILE, &open_files);
    open_files.rlim_cur = open_files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &open_files);

    std::vector<pid_t> groups;
    std::vector<OutputEnds> outputs;
    for (;;) {
        ListEntry entry;
        if (TEMP_FAILURE_RETRY(::recvmsg(list, &entry.header, 0)) != sizeof entry.group) break;
        const cmsghdr* const rights = CMSG_FIRSTHDR(&entry.header);
        if (rights != nullptr && rights->cmsg_len == CMSG_LEN(sizeof(OutputEnds)))
            std::memcpy(outputs.emplace_back().data(), CMSG_DATA(rights), sizeof(OutputEnds));
        if (entry.group > 0) groups.push_back(entry.group);
        if (entry.group == forget_all) groups.clear();
        if (const auto number = static_cast<std::size_t>(forget_first_output - entry.group); number < outputs.size())
            ::close(std::exchange(outputs[number][0], -1));
    }
    for (const pid_t group : groups) ::kill(-group, SIGKILL);
    remove_folder(folder);
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    for (const OutputEnds ends : outputs) {
        if (ends[0] >= 0) save_unread(ends, deadline);
    }
    ::_exit(0);
}

}  // namespace

Watchdog::Watchdog(const std::string& name) {
    std::error_code error;
    const std::filesystem::path temporary = std::filesystem::temp_directory_path(error);
    if (!error && has_room_for_files(temporary)) folder_ = std::filesystem::absolute(temporary / name, error);
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw Error("cannot make a socket: " + utils::errno_text());
    const utils::FileDescriptor watched(ends[0]);
    list_ = utils::FileDescriptor(ends[1]);
    id_ = ::fork();
    if (id_ < 0) throw Error("cannot start a process: " + utils::why_no_process());
    if (id_ == 0) {
        list_ = {};
        watch(watched.get(), folder_);
    }
    ::setpgid(id_, id_);
    if (::mkdir(folder_.c_str(), S_IRWXU) != 0) folder_.clear();
}

Watchdog::~Watchdog() {
    remove_folder(folder_);
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
}

void Watchdog::keep_output(int source, int file) const {
    const OutputEnds ends = {source, file};
    ListEntry entry;
    cmsghdr* const rights = CMSG_FIRSTHDR(&entry.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof ends);
    std::memcpy(CMSG_DATA(rights), ends.data(), sizeof ends);
    TEMP_FAILURE_RETRY(::sendmsg(list(), &entry.header, MSG_NOSIGNAL));
}

void Watchdog::forget_output(int number) const {
    const pid_t entry = forget_first_output - number;
    TEMP_FAILURE_RETRY(::send(list(), &entry, sizeof entry, MSG_NOSIGNAL));
}

void Watchdog::spare_groups() const { std::ignore = ::write(list(), &forget_all, sizeof forget_all); }

}  // namespace tenon::tools
