#include "tools/run/watchdog.hpp"

#include "tools/run/pipe.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <tuple>
#include <vector>

namespace tenon::tools {
namespace {

constexpr pid_t forget_all = 0;

void remove_folder(const std::string& folder) {
    std::error_code ignored;
    if (!folder.empty()) std::filesystem::remove_all(folder, ignored);
}

// The list ends when the launcher's end of it closes.
[[noreturn]] void watch(int list, const std::string& folder) {
    ::setpgid(0, 0);  // out of reach of what kills the launcher's group
    ::prctl(PR_SET_NAME, "watchdog");
    for (int stream = 0; stream < 3; ++stream) ::close(stream);
    std::vector<pid_t> groups;
    for (pid_t group = 0; TEMP_FAILURE_RETRY(::read(list, &group, sizeof group)) == sizeof group;) {
        groups.push_back(group);
        if (group == forget_all) groups.clear();
    }
    for (const pid_t group : groups) ::kill(-group, SIGKILL);
    remove_folder(folder);
    ::_exit(0);
}

}  // namespace

Watchdog::Watchdog(const std::string& name) {
    std::error_code error;
    const std::filesystem::path temporary = std::filesystem::temp_directory_path(error);
    if (!error) folder_ = std::filesystem::absolute(temporary / name, error);
    Pipe pipe;
    id_ = ::fork();
    if (id_ < 0) throw Error("cannot start a process: " + utils::errno_text());
    if (id_ == 0) {
        pipe.writer = {};
        watch(pipe.reader.get(), folder_);
    }
    ::setpgid(id_, id_);
    list_ = std::move(pipe.writer);
    if (::mkdir(folder_.c_str(), S_IRWXU) != 0) folder_.clear();
}

Watchdog::~Watchdog() {
    remove_folder(folder_);
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
}

void Watchdog::spare_groups() const { std::ignore = ::write(list(), &forget_all, sizeof forget_all); }

}  // namespace tenon::tools
