#include "tools/run/debugger.hpp"

#include "tools/program.hpp"
#include "tools/run/rank_process.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <algorithm>

namespace tenon::tools {

std::vector<std::string> parse_debugger(const std::string& command) {
    std::vector<std::string> words = words_of_command("--debugger", command);
    if (words.front().ends_with("gdb") && std::ranges::count(words, "--args") == 0) words.emplace_back("--args");
    return words;
}

std::vector<std::string> under_debugger(const Debugger& debugger, const std::string& program,
                                        const std::vector<std::string>& command,
                                        const utils::Environment& environment) {
    std::vector<std::string> words = debugger.command;
    words.front() = find_program(words.front(), environment);
    words.push_back(program);
    words.insert(words.end(), command.begin() + 1, command.end());
    return words;
}

}  // namespace tenon::tools
