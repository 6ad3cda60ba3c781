#include "tools/run/watchdog.hpp"

#include "tools/run/pipe.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <vector>

namespace tenon::tools {
namespace {

// The list ends when the launcher's end of it closes.
[[noreturn]] void watch(int list) {
    ::setpgid(0, 0);  // out of reach of what kills the launcher's group
    ::prctl(PR_SET_NAME, "watchdog");
    for (int stream = 0; stream < 3; ++stream) ::close(stream);
    std::vector<pid_t> groups;
    for (pid_t group = 0; TEMP_FAILURE_RETRY(::read(list, &group, sizeof group)) == sizeof group;)
        groups.push_back(group);
    for (const pid_t group : groups) ::kill(-group, SIGKILL);
    ::_exit(0);
}

}  // namespace

Watchdog::Watchdog() {
    Pipe pipe;
    id_ = ::fork();
    if (id_ < 0) throw Error("cannot start a process: " + utils::errno_text());
    if (id_ == 0) {
        pipe.writer = {};
        watch(pipe.reader.get());
    }
    list_ = std::move(pipe.writer);
}

Watchdog::~Watchdog() {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
}

}  // namespace tenon::tools
