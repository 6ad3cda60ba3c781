#include "tools/program.hpp"

#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include <filesystem>

namespace tenon::tools {
namespace {

/// Returns an empty string if the file can be executed.
std::string why_not_executable(const std::string& file) {
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0) return utils::errno_text();
    if (S_ISDIR(status.st_mode)) return "it is a directory";
    return ::access(file.c_str(), X_OK) == 0 ? "" : "it is not executable (" + utils::errno_text() + ")";
}

}  // namespace

std::optional<std::string> find_in_path(const std::string& name, const utils::Environment& environment,
                                        const std::filesystem::path& start) {
    const std::string path = environment.contains("PATH") ? environment.at("PATH") : "/usr/bin:/bin";
    for (const std::string& folder : utils::split(path, ':')) {
        if (std::string file = fmt::format("{}/{}", folder, name); why_not_executable(start / file).empty())
            return file;
    }
    return std::nullopt;
}

std::string find_program(const std::string& name, const utils::Environment& environment,
                         const std::filesystem::path& start) {
    if (name.find('/') != std::string::npos) {
        if (const std::string why = why_not_executable(start / name); !why.empty()) refuse_to_run(name, why);
        return name;
    }
    if (const std::optional<std::string> file = find_in_path(name, environment, start)) return *file;
    if (why_not_executable(start / "." / name).empty()) return "./" + name;
    const bool is_here = !name.empty() && ::access((start / name).c_str(), F_OK) == 0;
    refuse_to_run(name,
                  is_here ? why_not_executable(start / name) : "no such program is in PATH or in the working folder");
}

std::vector<std::string> words_of_command(const std::string& option, const std::string& command) {
    std::vector<std::string> words;
    if (wordexp_t parsed{}; ::wordexp(command.c_str(), &parsed, WRDE_NOCMD) == 0) {
        words.assign(parsed.we_wordv, parsed.we_wordv + parsed.we_wordc);
        ::wordfree(&parsed);
    }
    if (words.empty()) throw UsageError(option + ": " + utils::quote(command) + " is not one command with its options");
    return words;
}

std::string describe_command(const std::vector<std::string>& command) {
    std::vector<std::string> words;
    for (const std::string& word : command) {
        constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
        std::string quoted;
        for (const char letter : utils::printable(word)) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
        words.push_back(!word.empty() && word.find_first_not_of(plain) == std::string::npos ? word
                                                                                            : '\'' + quoted + '\'');
    }
    return utils::join(words, " ");
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

void refuse_to_run(const std::string& program, const std::string& why) {
    throw UsageError(fmt::format("cannot run {}: {}", utils::quote(program), why));
}

}  // namespace tenon::tools
