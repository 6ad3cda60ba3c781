// Finds the executable files of commands.
#pragma once

#include "utils/environment.hpp"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tenon::tools {

std::optional<std::string> find_in_path(const std::string& name, const utils::Environment& environment,
                                        const std::filesystem::path& start = {});

/// Finds the executable `name` in PATH, or else in the current folder. Throws UsageError if there is none. If `start`
/// is given, the search is that of a process whose working directory is `start`.
std::string find_program(const std::string& name, const utils::Environment& environment,
                         const std::filesystem::path& start = {});

/// Splits an option's value as a shell would, but runs no command in it. Throws UsageError.
std::vector<std::string> words_of_command(const std::string& option, const std::string& command);

/// Joins the words of a command, quoted so that a shell reads them back.
std::string describe_command(const std::vector<std::string>& command);

/// The path of the running tenon executable.
std::string own_program();

/// Throws UsageError.
[[noreturn]] void refuse_to_run(const std::string& program, const std::string& why);

}  // namespace tenon::tools
