// The tenon command: it finds the subcommand, and turns errors into exit statuses.
#include "tools/command_line/components.hpp"
#include "tools/command_line/jobs.hpp"
#include "tools/command_line/staging.hpp"
#include "tools/command_line/tuning.hpp"
#include "tools/command_line/usage.hpp"
#include "tools/exit_status.hpp"
#include "tools/run/exec_launcher.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <array>
#include <cstdlib>
#include <iostream>

namespace tenon::tools {
namespace {

struct Subcommand {
    std::string_view name;
    std::string_view summary;
    int (*start)(const Words&);
};

constexpr std::array subcommands = {
    Subcommand{"run", "start a job", run_command},
    Subcommand{"mpi", "run an unchanged MPI program over Tenon", mpi_command},
    Subcommand{"ps", "show running jobs, and what each rank waits for", ps_command},
    Subcommand{"info", "show components and parameters", info_command},
    Subcommand{"bench", "time Tenon's operations", bench_command},
    Subcommand{"usage", "add up where many jobs spent their time", usage_command},
    Subcommand{"ab", "compare two sets of settings on your own job", ab_command},
    Subcommand{"tune", "search for better settings, and write them to a file", tune_command},
    Subcommand{"stage", "put a file or a tree on every node", stage_command},
    Subcommand{"cache", "list or prune a build cache", cache_command},
    Subcommand{"scaffold", "write a component to start from", scaffold_command},
    Subcommand{"check", "check a component against its contract", check_command},
};

void print_usage(std::ostream& output) {
    output << "Usage: tenon COMMAND [OPTIONS]\n\n";
    for (const Subcommand& one : subcommands) {
        output << "  " << one.name << std::string(12 - one.name.size(), ' ') << one.summary << '\n';
    }
    output << "\n`tenon help COMMAND` lists its options, and `tenon --version` prints the version.\n";
}

int start(const std::string& name, const Words& arguments) {
    Words names;
    for (const Subcommand& one : subcommands) {
        try {
            if (one.name == name) return one.start(arguments);
        } catch (const CLI::Error& error) {
            throw UsageError(std::string(error.what()) + ". See `tenon " + name + " --help`.");
        }
        names.emplace_back(one.name);
    }
    throw UsageError("unknown command " + utils::quote(name) + "." + utils::suggestion(name, names) +
                     " See `tenon --help`.");
}

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h" || word == "help"; }

int dispatch(const Words& words) {
    if (words.empty()) {
        print_usage(std::cerr);
        return wrong_usage;
    }
    const std::string& first = words.front();
    if (asks_for_help(first)) {
        if (words.size() > 1 && !asks_for_help(words[1])) return start(words[1], {"--help"});
        print_usage(std::cout);
        return success;
    }
    if (first == become_rank_command) exec_rank_program();
    if (first == "--version") {
        std::cout << "tenon " PACKAGE_VERSION "\n";
        return success;
    }
    return start(first, Words(words.begin() + 1, words.end()));
}

int report(const std::exception& error, int status) {
    utils::report(utils::message_of(error));
    return status;
}

/// See front.c.
void restore_preload() {
    const char* const preload = std::getenv("TENON_HIDDEN_PRELOAD");
    if (preload == nullptr) return;
    ::setenv("LD_PRELOAD", preload, 1);
    ::unsetenv("TENON_HIDDEN_PRELOAD");
}

}  // namespace
}  // namespace tenon::tools

int main(int argc, char** argv) {
    using namespace tenon::tools;
    restore_preload();
    try {
        const int status = dispatch(Words(argv + 1, argv + argc));
        if (!std::cout.flush()) throw tenon::Error("cannot write to standard output");
        return status;
    } catch (const tenon::SettingError& error) {
        return report(error, wrong_usage);
    } catch (const tenon::UsageError& error) {
        return report(error, wrong_usage);
    } catch (const std::exception& error) {
        return report(error, failure);
    }
}
