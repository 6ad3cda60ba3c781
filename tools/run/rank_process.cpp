#include "tools/run/rank_process.hpp"

#include "tools/program.hpp"
#include "tools/run/exec_lists.hpp"
#include "tools/run/host_list.hpp"
#include "tools/run/pipe.hpp"
#include "utils/quiet_thread.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace tenon::tools {
namespace {

/// The descriptors that a rank's arguments or variables name, as a shell's `<(command)` does, or `--tune /dev/fd/3`.
std::vector<int> descriptors_named_in(std::vector<std::string> texts, const std::vector<std::string>& more) {
    texts.insert(texts.end(), more.begin(), more.end());
    std::vector<int> named;
    for (const std::string& text : texts) {
        for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
            for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) {
                at += folder.size();
                int descriptor = -1;
                std::from_chars(text.data() + at, text.data() + text.size(), descriptor);
                if (::fcntl(descriptor, F_GETFD) == 0) named.push_back(descriptor);
            }
        }
    }
    return named;
}

/// PMIx does not mark the connections that it accepts, and the launcher may itself have inherited anything.
void inherit_only(const std::vector<int>& kept, const rlimit& open_files) {
    // Linux has this since 5.11.
    if (::syscall(SYS_close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
        const auto end = static_cast<int>(std::min<rlim_t>(open_files.rlim_max, 8 * most_ranks));
        for (int descriptor = 3; descriptor < end; ++descriptor) ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
    for (const int descriptor : kept) ::fcntl(descriptor, F_SETFD, 0);
}

/// Runs between fork and exec in a process with threads, so it must not allocate. It returns only on failure.
void become_rank(const RankProcess::Launch& launch, pid_t parent, const base::KernelCpuSet& cpus,
                 const std::vector<int>& kept, char* const* arguments, char* const* environment) {
    ::setpgid(0, 0);
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != parent) return;
    const pid_t group = ::getpid();
    if (::write(launch.watch_list, &group, sizeof group) < 0) return;
    // Detach from the controlling terminal. Outside the foreground group, reading it would silently stop the rank.
    if (const int terminal = ::open("/dev/tty", O_RDONLY | O_CLOEXEC); terminal >= 0) ::ioctl(terminal, TIOCNOTTY);
    for (int stream = 0; stream < 3; ++stream) {
        if (::dup2(launch.streams[static_cast<std::size_t>(stream)], stream) < 0) return;
    }
    inherit_only(kept, launch.open_files);
    if (!launch.folder.empty() && ::chdir(launch.folder.c_str()) != 0) return;
    if (::sched_setaffinity(0, sizeof cpus, cpus.data()) != 0) return;
    ::setrlimit(RLIMIT_NOFILE, &launch.open_files);
    ::pthread_sigmask(SIG_SETMASK, &launch.signal_mask, nullptr);
    ::execve(launch.program.c_str(), arguments, environment);
}

}  // namespace

RankProcess::RankProcess(Launch launch) {
    std::vector<std::string> variables = variables_of(launch.environment);
    const std::vector<char*> arguments = pointers_to(launch.arguments);
    const std::vector<char*> environment = pointers_to(variables);
    const base::KernelCpuSet cpus = base::for_kernel(launch.cpus);
    const std::vector<int> kept = descriptors_named_in(launch.arguments, variables);
    const pid_t parent = ::getpid();

    Pipe errors;
    id_ = ::fork();
    if (id_ < 0) throw Error("cannot start another rank: " + utils::why_no_process());
    int error = 0;
    if (id_ == 0) {
        become_rank(launch, parent, cpus, kept, arguments.data(), environment.data());
        error = errno;
        ::_exit(::write(errors.writer.get(), &error, sizeof error) < 0 ? 126 : 127);
    }
    errors.writer = {};
    if (TEMP_FAILURE_RETRY(::read(errors.reader.get(), &error, sizeof error)) <= 0) return;
    ::waitpid(id_, nullptr, 0);
    refuse_to_run(launch.program,
                  error == ENOENT ? "its interpreter or dynamic loader does not exist" : utils::errno_text(error));
}

RankProcess::~RankProcess() {
    if (!ending()) signal(SIGKILL);
    ::waitpid(id_, nullptr, 0);
}

void RankProcess::signal(int number) const {
    ::kill(-id_, number);
    if (::getpgid(id_) != id_) ::kill(id_, number);  // it has joined another group
}

std::optional<RankProcess::Ending> RankProcess::ending() {
    siginfo_t information{};
    if (!ending_ && ::waitid(P_PID, static_cast<id_t>(id_), &information, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        information.si_pid != 0) {
        ending_ = {information.si_code != CLD_EXITED, information.si_status};
    }
    return ending_;
}

}  // namespace tenon::tools
