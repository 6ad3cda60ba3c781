// Computes keys for build_once from a source text, the compiler's version, the flags and the target CPU.
#include <tenon/build_once.hpp>

#include "base/staging/digest.hpp"
#include "base/staging/staging_group.hpp"
#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <sstream>

namespace tenon {
namespace {

constexpr std::size_t longest_version = 65536;

// As $CXX, it may be a command of several words. A file whose path has blanks is one word.
std::vector<std::string> words_of_compiler(const std::string& compiler) {
    std::istringstream text(compiler);
    std::vector<std::string> words{std::istream_iterator<std::string>(text), {}};
    return words.empty() || ::access(compiler.c_str(), F_OK) == 0 ? std::vector{compiler} : words;
}

std::string version_of(const std::string& compiler) {
    const auto refuse = [&](const std::string& why) {
        throw Error(fmt::format("cannot ask the compiler {} for its --version: {}", utils::quote(compiler), why));
    };
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) refuse(utils::errno_text());
    utils::FileDescriptor reader(ends[0]);
    utils::FileDescriptor writer(ends[1]);

    std::vector<std::string> words = words_of_compiler(compiler);
    words.emplace_back("--version");
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
        ::posix_spawn_file_actions_adddup2(&actions, writer.get(), stream);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child = 0;
    const int error = ::posix_spawnp(&child, arguments.front(), &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (error != 0) refuse(utils::errno_text(error));

    writer = {};
    std::string text(longest_version, '\0');
    std::size_t size = 0;
    for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(reader.get(), &text[size], text.size() - size))) > 0;)
        size += static_cast<std::size_t>(count);
    text.resize(size);
    reader = {};
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(child, &status, 0));
    if (status != 0) refuse("it has failed, and says " + utils::quote(text));
    return text;
}

std::string key_of(const BuildInputs& inputs, const std::string& version) {
    const std::string all =
        utils::pack({inputs.source, inputs.compiler, version, utils::pack(inputs.flags), inputs.target});
    return fmt::format("{} for {}, {}", inputs.compiler, inputs.target, base::Digest::of(all).hex());
}

}  // namespace

std::string cpu_target() {
    // The fields of /proc/cpuinfo that identify a CPU model and its features on x86, Arm, POWER and RISC-V.
    constexpr std::array<std::string_view, 9> fields = {"vendor_id", "cpu family", "model", "flags", "CPU implementer",
                                                        "CPU part",  "Features",   "cpu",   "isa"};
    std::ifstream cpus("/proc/cpuinfo");
    std::string description;
    for (std::string line; std::getline(cpus, line) && !line.empty();) {
        if (std::ranges::count(fields, utils::trim(std::string_view(line).substr(0, line.find(':')))) != 0)
            description += line + '\n';
    }
    utsname system{};
    ::uname(&system);
    return fmt::format("{}-{}", system.machine, base::Digest::of(description).hex().substr(0, 16));
}

std::string build_key(const BuildInputs& inputs) { return key_of(inputs, version_of(inputs.compiler)); }

std::string build_key(const Team& team, const BuildInputs& inputs) {
    const base::StagingGroup group(team);
    std::string version;
    group.together([&] {
        if (team.rank() == 0) version = version_of(inputs.compiler);
    });
    return key_of(inputs, group.share(version, 0));
}

}  // namespace tenon
