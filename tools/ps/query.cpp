#include "tools/ps/query.hpp"

#include "tools/json_text.hpp"
#include "tools/ps/attachment.hpp"
#include "tools/ps/launchers.hpp"
#include "tools/ps/proc_reader.hpp"
#include "tools/run/pipe.hpp"
#include "utils/environment.hpp"
#include "utils/log.hpp"
#include "utils/process_status.hpp"
#include "utils/quiet_thread.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>

namespace tenon::tools {
namespace {

constexpr unsigned seconds_to_answer = 5;

bool is_here(const Attachment::Process& process) { return is_this_host(process.host); }

const char* name_of_state(const Attachment::Process& process, const base::RankStatus* seen, bool is_held) {
    if (process.state == PMIX_PROC_STATE_TERMINATED) return "exited";
    if (process.state == PMIX_PROC_STATE_ABORTED_BY_SIG) return "killed";
    if (process.state > PMIX_PROC_STATE_UNTERMINATED) return "failed";
    if (seen != nullptr && seen->state == base::RankStatus::State::stopped) return "stopped";
    if (is_held) return "held";
    const bool has_no_slot = seen != nullptr && seen->state == base::RankStatus::State::starting;
    if (process.state < PMIX_PROC_STATE_RUNNING || (process.state == PMIX_PROC_STATE_CONNECTED && has_no_slot))
        return "starting";
    return seen != nullptr && seen->activity != base::Activity::none ? "waiting" : "running";
}

Json describe_processes(const std::vector<Attachment::Process>& processes, const std::set<int>& held) {
    std::map<int, pid_t> local;
    for (const Attachment::Process& process : processes) {
        if (is_here(process)) local[process.rank] = process.state > PMIX_PROC_STATE_UNTERMINATED ? 0 : process.id;
    }
    const std::vector<base::RankStatus> statuses = read_rank_statuses(local);

    Json ranks = Json::array();
    for (const Attachment::Process& process : processes) {
        const auto found = std::ranges::lower_bound(statuses, process.rank, {}, &base::RankStatus::rank);
        const base::RankStatus* const seen = is_here(process) ? &*found : nullptr;
        const bool has_ended = process.state > PMIX_PROC_STATE_UNTERMINATED;
        const bool waits = seen != nullptr && seen->activity != base::Activity::none && !has_ended;
        ranks.push_back(
            {{"rank", process.rank},
             {"host", process.host},
             {"pid", process.id},
             {"program", process.program},
             {"state", name_of_state(process, seen, held.contains(process.rank))},
             {"waits_for", waits ? Json(seen->wait()) : Json()},
             {"waited_seconds", waits ? Json(std::chrono::duration<double>(seen->wait_info.waited).count()) : Json()}});
    }
    return ranks;
}

Json query_jobs(pid_t launcher, const std::filesystem::path& contact, Release release) {
    // Remove a rank's PMIx variables. Inside a job, PMIx would otherwise take this process for that rank.
    for (const auto& [name, value] : utils::read_environment()) {
        if (name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_")) ::unsetenv(name.c_str());
    }
    ::setenv("HWLOC_PLUGINS_PATH", "", 0);
    const Attachment attachment(contact);
    Json jobs = Json::array();
    for (const std::string& job : attachment.jobs()) {
        const std::vector<Attachment::Process> processes = attachment.processes_of(job);
        if (processes.empty() || processes.front().program.empty()) continue;  // a tool, or the launcher's daemons
        const std::set<int> held = attachment.held_ranks_of(job);
        const bool releases = release != Release::none &&
                              (!held.empty() || (release == Release::all && !Attachment::knows_held_ranks(job)));
        if (release != Release::none && !releases) continue;
        jobs.push_back({{"job", job},
                        {"launcher_pid", launcher},
                        {"program", processes.front().program},
                        {"processes", describe_processes(processes, held)}});
        if (releases) attachment.release(job);
    }
    return jobs;
}

}  // namespace

// The child writes JSON to a pipe: an array of jobs, or a string with an error message.
Json query_launcher(pid_t launcher, const std::filesystem::path& contact, Release release) {
    if (const auto status = utils::ProcessStatus::of(launcher); status && status->is_stopped())
        throw Error("it is stopped");
    Pipe pipe;
    const pid_t child = ::fork();
    if (child < 0) throw Error("cannot start a process: " + utils::why_no_process());
    if (child == 0) {
        std::signal(SIGALRM, SIG_DFL);
        ::alarm(seconds_to_answer);
        Json answer;
        try {
            answer = query_jobs(launcher, contact, release);
        } catch (const std::exception& error) {
            answer = error.what();
        }
        utils::write_all(pipe.writer.get(), json_line(answer));
        ::_exit(0);
    }
    pipe.writer = {};
    std::string text;
    std::array<char, 65536> buffer;
    for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(pipe.reader.get(), buffer.data(), buffer.size()))) > 0;)
        text.append(buffer.data(), static_cast<std::size_t>(count));
    int status = 0;
    ::waitpid(child, &status, 0);
    Json answer = parse_json(text);
    if (answer.is_discarded()) {
        throw Error(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM
                        ? fmt::format("it has not answered within {} seconds", seconds_to_answer)
                        : "the process that asked it through PMIx has crashed");
    }
    if (answer.is_string()) throw Error(answer.get<std::string>());
    return answer;
}

}  // namespace tenon::tools
