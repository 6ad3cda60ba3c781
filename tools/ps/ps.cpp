#include "tools/ps/ps.hpp"

#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "tools/ps/launchers.hpp"
#include "tools/ps/query.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <iostream>

namespace tenon::tools {
namespace {

std::map<pid_t, std::filesystem::path> chosen_launchers(const std::vector<pid_t>& named) {
    std::map<pid_t, std::filesystem::path> launchers = find_launchers();
    for (const pid_t launcher : named) {
        if (launchers.contains(launcher)) continue;
        throw Error(
            fmt::format("process {} is no launcher of yours that serves tools, or it has another TMPDIR", launcher));
    }
    if (!named.empty())
        std::erase_if(launchers, [&](const auto& one) { return std::ranges::count(named, one.first) == 0; });
    return launchers;
}

// "1 rank of 'a' and 2 ranks of 'b'", in the order of the ranks.
std::string heading_of(const Json& job) {
    std::vector<std::pair<std::string, int>> programs;
    for (const Json& rank : job["processes"]) {
        const auto program = rank["program"].get<std::string>();
        if (programs.empty() || programs.back().first != program) programs.emplace_back(program, 0);
        ++programs.back().second;
    }
    std::vector<std::string> parts;
    parts.reserve(programs.size());
    for (const auto& [program, ranks] : programs)
        parts.push_back(fmt::format("{} rank{} of {}", ranks, ranks == 1 ? "" : "s", utils::quote(program)));
    return fmt::format("{}, started by process {}", utils::join(parts, " and "), job["launcher_pid"].get<int>());
}

void print_table(const Json& job) {
    std::size_t width = 4;
    for (const Json& rank : job["processes"]) width = std::max(width, rank["host"].get<std::string>().size());
    const auto print_row = [&](const auto& rank, const auto& host, const auto& pid, const auto& state,
                               const auto& rest) {
        const std::string row = fmt::format("{:>6}  {:{}}  {:>7}  {:8}  {}", rank, host, width, pid, state, rest);
        std::cout << row.substr(0, row.find_last_not_of(' ') + 1) << '\n';
    };
    std::cout << heading_of(job) << '\n';
    print_row("RANK", "HOST", "PID", "STATE", "WAITS FOR");
    for (const Json& rank : job["processes"]) {
        std::string rest;
        if (!rank["waits_for"].is_null())
            rest = fmt::format("{} ({:.1f} s)", rank["waits_for"].get<std::string>(),
                               rank["waited_seconds"].get<double>());
        print_row(rank["rank"].get<int>(), rank["host"].get<std::string>(), rank["pid"].get<int>(),
                  rank["state"].get<std::string>(), rest);
    }
}

}  // namespace

int ps(const PsOptions& options) {
    const Release asked = options.launchers.empty() ? Release::held : Release::all;
    int status = success;
    Json jobs = Json::array();
    for (const auto& [launcher, contact] : chosen_launchers(options.launchers)) {
        try {
            for (Json& job : query_launcher(launcher, contact, options.releases ? asked : Release::none))
                jobs.push_back(std::move(job));
        } catch (const Error& error) {
            if (std::error_code ignored; !exists(contact, ignored)) continue;  // it has ended meanwhile
            utils::report(fmt::format("cannot ask the launcher, process {}: {}", launcher, error.what()));
            status = failure;
        }
    }
    if (options.releases && jobs.empty()) throw Error("no job is held");

    if (options.as_json) {
        std::cout << json_page(Json{{"jobs", jobs}});
        return status;
    }
    for (const Json& job : jobs) {
        if (options.releases) {
            std::cout << "released " << heading_of(job) << '\n';
        } else {
            if (&job != &jobs.front()) std::cout << '\n';
            print_table(job);
        }
    }
    if (jobs.empty() && status == success) std::cout << "no jobs\n";
    return status;
}

}  // namespace tenon::tools
