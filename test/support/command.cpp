#include "test/support/command.hpp"

#include "tools/run/exec_lists.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>

namespace tenon::test {

Words operator+(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Words lines_of(const std::string& text) {
    Words lines;
    std::istringstream input(text);
    for (std::string line; std::getline(input, line);) lines.push_back(line);
    return lines;
}

std::ostream& operator<<(std::ostream& stream, const Result& result) {
    return stream << "status " << result.status << "\n--- output\n"
                  << result.output.substr(0, 4000) << "--- errors\n"
                  << result.errors.substr(0, 8000);
}

Process::Process(Words command, const utils::Environment& environment, const std::string& folder,
                 const std::string& input) {
    Words variables = tools::variables_of(environment);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawn_file_actions_addopen(&actions, 0, streams_.write("input", input).c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, 1, streams_.write("output", "").c_str(), O_WRONLY | O_APPEND, 0);
    posix_spawn_file_actions_addopen(&actions, 2, streams_.write("errors", "").c_str(), O_WRONLY | O_APPEND, 0);

    // A shell starts its background jobs, such as a test run, with some signals ignored.
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

    const int error = posix_spawnp(&id_, command.front().c_str(), &actions, &attributes,
                                   tools::pointers_to(command).data(), tools::pointers_to(variables).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), command.front());
}

Process::~Process() {
    if (id_ < 0) return;
    ::kill(-id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
}

Result Process::finish() {
    int status = 0;
    if (eventually([&] { return ::waitpid(id_, &status, WNOHANG) == id_; }, std::chrono::seconds(120))) {
        id_ = -1;
        status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else {
        ADD_FAILURE() << "the command hangs";
        status = -1;
    }
    return {status, output(), errors()};
}

bool has_ended(pid_t process) {
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), status);
    return status.empty() || status.at(status.rfind(')') + 2) == 'Z';
}

CommandTest::CommandTest() : environment(utils::read_environment()) {
    std::erase_if(environment, [](const auto& variable) {
        return std::ranges::any_of(std::array{"TENON_", "PMI", "SLURM_", "OMPI_", "PBS_", "LSB_", "PE_"},
                                   [&](const char* prefix) { return variable.first.starts_with(prefix); });
    });
    environment["HOME"] = scratch.folder("home");
    environment["TMPDIR"] = scratch.folder("tmp");
    environment["LD_LIBRARY_PATH"] = built::libraries;
    environment["LC_ALL"] = "C";
}

std::optional<Words> CommandTest::unshared(const std::string& flags, const std::string& setup) const {
    const Words prefix = {"unshare", (::geteuid() == 0 ? "-" : "-Ur") + flags, "sh", "-ec", setup + "; exec \"$@\"",
                          "sh"};
    return run(Words{"env"} + prefix + Words{"true"}).status == 0 ? std::optional(prefix) : std::nullopt;
}

std::optional<Words> CommandTest::mpirun(int ranks) const {
    const std::optional<Words> isolated = unshared("n", "PATH=$PATH:/usr/sbin:/sbin ip link set lo up");
    if (!isolated || run({"sh", "-c", "command -v mpirun.openmpi"}).status != 0) return std::nullopt;
    return *isolated + Words{"mpirun.openmpi",
                             "--allow-run-as-root",
                             "--oversubscribe",
                             "--mca",
                             "plm",
                             "isolated",
                             "--mca",
                             "oob_tcp_if_include",
                             "lo",
                             "-n",
                             std::to_string(ranks)};
}

}  // namespace tenon::test
