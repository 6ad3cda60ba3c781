// A PMIx tool, as a debugger would be: `pmix_tool STEP...`, where each step is a word and its arguments.
#include "base/bootstrap/pmix_info.hpp"

#include <pmix_tool.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace {

using tenon::base::PmixInfo;
using tenon::base::process_of;

std::mutex mutex;
std::condition_variable changed;
std::map<pmix_status_t, int> events;  // the events received so far, each with its exit code or -1
std::deque<std::string> words;
pmix_proc_t self;
std::string job;

std::string next_word() {
    std::string word = words.at(0);
    words.pop_front();
    return word;
}

void check(pmix_status_t status) {
    if (!tenon::base::succeeded(status)) throw std::runtime_error(PMIx_Error_string(status));
}

void print(const std::string& text) {
    const std::scoped_lock lock(mutex);
    std::cout << text << std::flush;
}

void hear(std::size_t /*handler*/, pmix_status_t event, const pmix_proc_t* /*source*/, pmix_info_t* details,
          std::size_t count, pmix_info_t* /*results*/, std::size_t /*result_count*/,
          pmix_event_notification_cbfunc_fn_t pass_on, void* chain) {
    const pmix_value_t* const code = tenon::base::find_value({details, count}, PMIX_EXIT_CODE, PMIX_INT);
    {
        const std::scoped_lock lock(mutex);
        events.try_emplace(event, code == nullptr ? -1 : code->data.integer);
    }
    changed.notify_all();
    pass_on(PMIX_SUCCESS, nullptr, 0, nullptr, nullptr, chain);
}

int await(pmix_status_t event) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return events.contains(event); });
    return events.at(event);
}

void start(PmixInfo& how) { check(PMIx_tool_init(&self, how.data(), how.size())); }

/// Registers the handler for the ready-for-debug and job-end events. Call this only after the tool has connected to a
/// PMIx server, because the registration is sent to that server.
void listen() {
    std::array codes = {PMIX_READY_FOR_DEBUG, PMIX_EVENT_JOB_END};
    PMIx_Register_event_handler(codes.data(), codes.size(), nullptr, 0, hear, nullptr, nullptr);
}

/// Queries the PMIx server for one key. The result is never freed, so the reference stays valid.
const pmix_value_t& ask(std::string key) {
    PmixInfo qualifiers;
    if (!job.empty()) qualifiers.add(PMIX_NSPACE, job.c_str(), PMIX_STRING);
    std::array<char*, 2> keys = {key.data(), nullptr};
    pmix_query_t query{keys.data(), qualifiers.data(), qualifiers.size()};
    pmix_info_t* answers = nullptr;
    std::size_t count = 0;
    check(PMIx_Query_info(&query, 1, &answers, &count));
    return answers->value;
}

void find_job() {
    for (job.clear(); job.empty(); ::usleep(1000)) {
        const char* const names = ask(PMIX_QUERY_NAMESPACES).data.string;
        job = names == nullptr ? "" : names;
    }
}

void attach() {
    const pid_t launcher = std::stoi(next_word());
    PmixInfo how;
    start(how.add(PMIX_SERVER_PIDINFO, &launcher, PMIX_PID).add(PMIX_IOF_LOCAL_OUTPUT, false));
    listen();
}

void print_table() {
    const pmix_data_array_t& table = *ask(PMIX_QUERY_PROC_TABLE).data.darray;
    for (const pmix_proc_info_t& one : std::span(static_cast<const pmix_proc_info_t*>(table.array), table.size))
        print("rank " + std::to_string(one.proc.rank) + " is " + std::to_string(one.pid) + '\n');
}

void print_programs() {
    const pmix_data_array_t& table = *ask(PMIX_QUERY_PROC_TABLE).data.darray;
    for (const pmix_proc_info_t& one : std::span(static_cast<const pmix_proc_info_t*>(table.array), table.size))
        print(std::string(one.executable_name) + '\n');
}

/// Runs as a rank, not as a tool: prints the rank's place in the job and in its application, as PMIx reports it, and
/// exits.
void print_place() {
    check(PMIx_Init(&self, nullptr, 0));
    std::string line = "rank " + std::to_string(self.rank);
    const pmix_proc_t all = process_of(self.nspace);
    for (const auto& [key, process] : {std::pair<const char*, const pmix_proc_t*>(PMIX_APPNUM, &self),
                                       {PMIX_APP_RANK, &self},
                                       {PMIX_APP_SIZE, &all},
                                       {PMIX_APPLDR, &all},
                                       {PMIX_JOB_NUM_APPS, &all},
                                       {PMIX_LOCAL_RANK, &self}}) {
        pmix_value_t* found = nullptr;
        check(PMIx_Get(process, key, nullptr, 0, &found));
        const tenon::base::PmixValue value(found);
        line += ' ' + std::to_string(value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32);
    }
    print(line + '\n');
    check(PMIx_Finalize(nullptr, 0));
    ::_exit(0);
}

/// Prints each line of the ranks' output behind its origin. A piece may hold any part of a stream.
void pull() {
    const pmix_proc_t all = process_of(job);
    const pmix_iof_cbfunc_t take = [](std::size_t, pmix_iof_channel_t channel, pmix_proc_t* source,
                                      pmix_byte_object_t* piece, pmix_info_t*, std::size_t) {
        static std::map<std::string, std::string> unfinished_lines;
        const std::string origin =
            std::to_string(source->rank) + (channel == PMIX_FWD_STDOUT_CHANNEL ? " out " : " err ");
        std::string& line = unfinished_lines[origin];
        for (const char letter : std::string_view(piece->bytes, piece->size)) {
            line += letter;
            if (letter == '\n') print(origin + std::exchange(line, {}));
        }
    };
    const pmix_status_t handler =
        PMIx_IOF_pull(&all, 1, nullptr, 0, PMIX_FWD_STDOUT_CHANNEL | PMIX_FWD_STDERR_CHANNEL, take, nullptr, nullptr);
    if (handler < 0) check(handler);
}

/// An empty text closes the input.
void push() {
    const pmix_proc_t target = process_of(job, static_cast<pmix_rank_t>(std::stoi(next_word())));
    std::string text = next_word();
    pmix_byte_object_t bytes{text.data(), text.size()};
    static std::promise<pmix_status_t> outcome;  // the blocking form hangs in PMIx 4.2
    outcome = {};
    std::future<pmix_status_t> answer = outcome.get_future();
    const pmix_op_cbfunc_t on_end = [](pmix_status_t status, void*) {
        std::promise(std::move(outcome)).set_value(status);
    };
    check(PMIx_IOF_push(&target, 1, &bytes, nullptr, 0, on_end, nullptr));
    check(answer.get());
}

void release(const pmix_proc_t& target) {
    PmixInfo details;
    details.add(PMIX_EVENT_CUSTOM_RANGE, &target, PMIX_PROC).add(PMIX_EVENT_NON_DEFAULT, true);
    check(PMIx_Notify_event(PMIX_DEBUGGER_RELEASE, &self, PMIX_RANGE_CUSTOM, details.data(), details.size(), nullptr,
                            nullptr));
}

PmixInfo& add_variable(PmixInfo& directives, const char* how, std::string name, std::string value) {
    const pmix_envar_t change{name.data(), value.data(), ':'};
    return directives.add(how, &change, PMIX_ENVAR);
}

/// The words up to a semicolon are the command. It gets FROM_APP in its environment.
std::string spawn(int processes, PmixInfo& directives, const char* own_address = nullptr) {
    std::vector<std::string> command;
    for (std::string word; (word = next_word()) != ";";) command.push_back(word);
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
    // PMIx may reallocate the file's name and the variables.
    pmix_app_t program{::strdup(arguments.front()), arguments.data(), nullptr, nullptr, processes, nullptr, 0};
    pmix_status_t status = PMIX_SUCCESS;
    PMIX_SETENV(status, "FROM_APP", "1", &program.env);
    if (status == PMIX_SUCCESS && own_address != nullptr)
        PMIX_SETENV(status, PMIX_LAUNCHER_RNDZ_URI, own_address, &program.env);
    check(status);
    pmix_proc_t started{};
    check(PMIx_Spawn(directives.data(), directives.size(), &program, 1, started.nspace));
    return started.nspace;
}

void add_job_directives(PmixInfo& directives) {
    add_variable(directives, PMIX_SET_ENVAR, "FROM_TOOL", "b");
    add_variable(directives, PMIX_PREPEND_ENVAR, "FROM_TOOL", "a");
    add_variable(directives, PMIX_ADD_ENVAR, "FROM_TOOL", "ignored");
    directives.add(PMIX_UNSET_ENVAR, "UNWANTED", PMIX_STRING).add(PMIX_DEBUG_STOP_IN_INIT, true);
}

void spawn_directly() {
    PmixInfo directives;
    add_job_directives(directives);
    job = spawn(std::stoi(next_word()), directives);
}

void launch_through_launcher() {
    PmixInfo how;
    start(how.add(PMIX_TOOL_DO_NOT_CONNECT, true).add(PMIX_LAUNCHER, true).add(PMIX_IOF_LOCAL_OUTPUT, false));
    pmix_value_t* own_address = nullptr;
    check(PMIx_Get(&self, PMIX_MYSERVER_URI, nullptr, 0, &own_address));

    PmixInfo for_job;
    add_job_directives(for_job);
    const pmix_data_array_t array{PMIX_INFO, for_job.size(), for_job.data()};
    PmixInfo for_launcher;
    for_launcher.add(PMIX_SPAWN_TOOL, true).add(PMIX_LAUNCH_DIRECTIVES, &array, PMIX_DATA_ARRAY);
    const pmix_proc_t launcher = process_of(spawn(1, for_launcher, own_address->data.string), 0);

    const int seconds = 30;
    PmixInfo patience;
    patience.add(PMIX_WAIT_FOR_CONNECTION, true).add(PMIX_TIMEOUT, &seconds, PMIX_INT);
    check(PMIx_tool_set_server(&launcher, patience.data(), patience.size()));
    listen();
    release(launcher);
}

}  // namespace

int main(int argc, char** argv) {
    const std::map<std::string, std::function<void()>> steps = {
        {"become",
         [] { check(::setuid(static_cast<uid_t>(std::stoi(next_word()))) == 0 ? PMIX_SUCCESS : PMIX_ERROR); }},
        {"attach", attach},
        {"launch", launch_through_launcher},
        {"spawn", spawn_directly},
        {"find", find_job},
        {"ready", [] { await(PMIX_READY_FOR_DEBUG); }},
        {"table", print_table},
        {"programs", print_programs},
        {"place", print_place},
        {"pull", pull},
        {"push", push},
        {"release", [] { release(process_of(job)); }},
        {"stop", [] { ::raise(SIGSTOP); }},
        {"end", [] { print("ended with " + std::to_string(await(PMIX_EVENT_JOB_END)) + '\n'); }},
    };
    words.assign(argv + 1, argv + argc);
    std::string step;
    try {
        while (!words.empty()) steps.at(step = next_word())();
        PMIx_tool_finalize();
    } catch (const std::exception& error) {
        print(step + ": " + error.what() + '\n');
        ::_exit(1);
    }
    ::_exit(0);
}
