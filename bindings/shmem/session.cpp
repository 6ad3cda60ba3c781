// Initialises and finalises OpenSHMEM, reads the standard's environment variables, and ends the job on an error.
#include "bindings/shmem/session.hpp"

#include "base/api/shmem_backend.hpp"
#include "bindings/shmem/arguments.hpp"
#include "bindings/shmem/failed_allocation.hpp"
#include "bindings/shmem/teams.hpp"
#include "utils/errno_text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

tenon_shmem_windows tenon_shmem_inline_windows;

namespace tenon::shmem {

std::atomic<Session*> running = nullptr;
std::atomic<Session*> exiting = nullptr;

namespace {

std::atomic<int> global_status = 0;
bool has_ended = false;

struct EnvironmentVariable {
    std::string name;
    std::string value;
};

/// Finds SHMEM_`ending`, or else its deprecated form SMA_`ending`.
std::optional<EnvironmentVariable> find_in_environment(const char* ending) {
    for (const std::string prefix : {"SHMEM_", "SMA_"}) {
        if (const char* const value = std::getenv((prefix + ending).c_str()))
            return EnvironmentVariable{prefix + ending, value};
    }
    return std::nullopt;
}

// The value of SHMEM_SYMMETRIC_SIZE, if it is set. Throws SettingError if it is not a size. As the standard requires,
// any text after the unit's letter is ignored.
std::optional<std::size_t> symmetric_size() {
    const std::optional<EnvironmentVariable> variable = find_in_environment("SYMMETRIC_SIZE");
    if (!variable) return std::nullopt;
    const char* const end = variable->value.data() + variable->value.size();
    double number = -1;
    const char* const rest = std::from_chars(variable->value.data(), end, number).ptr;
    const std::size_t suffix = rest == end ? 0 : std::string_view("  kKmMgGtT").find(*rest, 2) / 2;
    if (suffix <= 4) number = std::ceil(std::ldexp(number, 10 * static_cast<int>(suffix)));
    if (suffix <= 4 && number >= 0 && number < 0x1p63) return static_cast<std::size_t>(number);
    throw SettingError(fmt::format("{}='{}' is not a size. Give a number below 2^63, with k, m, g or t if you like",
                                   variable->name, variable->value));
}

bool is_debugging() { return find_in_environment("DEBUG").has_value(); }

/// Prints what SHMEM_VERSION and SHMEM_INFO ask for.
void print_version_and_info() {
    if (find_in_environment("VERSION"))
        fmt::print("Tenon {}, OpenSHMEM {}.{}\n", PACKAGE_VERSION, SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    if (find_in_environment("INFO")) {
        const std::optional<std::size_t> size = symmetric_size();
        fmt::print(
            "SHMEM_VERSION         print the version at start-up\n"
            "SHMEM_INFO            print this text\n"
            "SHMEM_SYMMETRIC_SIZE  the most that each PE may allocate, such as 1.5g (now: {})\n"
            "SHMEM_DEBUG           say which components are chosen, and why an allocation or a split fails\n"
            "`tenon info --params` lists Tenon's own settings.\n",
            size ? fmt::format("{} bytes", *size) : "no limit");
    }
    std::fflush(stdout);
}

Runtime make_runtime(const Gathering* gathering) {
    const Settings settings = is_debugging() ? Settings{{"mca_explain", "true"}} : Settings();
    return gathering == nullptr ? Runtime(settings) : Runtime(*gathering, settings);
}

/// The team for SHMEM_TEAM_SHARED: this node's ranks if they can load and store each other's memory, and otherwise this
/// rank alone.
Team split_by_memory(const Team& world) {
    const Team node = world.split_by_node();
    const int next = *node.translate((node.rank() + 1) % node.size(), world);
    return node.allreduce(detail::ShmemBackend::map(world, next) != nullptr ? 1 : 0, min) == 1
               ? node
               : node.split(node.rank());
}

void end_job_if_exiting() {
    if (const Session* const state = exiting) detail::ShmemBackend::end_job(state->world.members, global_status);
}

void stop() {
    end_job_if_exiting();
    if (running == nullptr) return;
    tenon_shmem_inline_windows = {};
    has_ended = true;
    delete running.exchange(nullptr);
}

}  // namespace

Session::Session(const Gathering* gathering) : runtime(make_runtime(gathering)) {
    world.members = runtime.world();
    if (detail::ShmemBackend::polls_in_own_reads(world.members)) polled_pe = world.members.rank();
}

void throw_not_running() {
    throw UsageError(has_ended ? "it is called after shmem_finalize" : "it is called before shmem_init");
}

void publish_heap_size() {
    __atomic_store_n(&tenon_shmem_inline_windows.ranges.heap_size, memory().ranges().heap_size, __ATOMIC_RELAXED);
}

void open_window(int pe) noexcept {
    if (tenon_shmem_inline_windows.ranges.heap == 0) return;
    const auto index = static_cast<unsigned>(pe);
    tenon_shmem_window& window = tenon_shmem_inline_windows.of[index % TENON_SHMEM_WINDOW_COUNT];
    char* owner = std::atomic_ref(window.heap).load(std::memory_order_relaxed);
    const Session* const state = running.load(std::memory_order_acquire);  // null during a global exit
    if (owner != nullptr || state == nullptr || pe == state->polled_pe) return;
    char* const heap = reinterpret_cast<char*>(state->memory->heap_of(pe));
    if (heap != nullptr && std::atomic_ref(window.heap).compare_exchange_strong(owner, heap))
        std::atomic_ref(window.tag).store(std::uint64_t{index} + 1, std::memory_order_release);
}

void fail_in(const char* routine) noexcept {
    end_job_if_exiting();
    std::string message = routine;
    try {
        throw;
    } catch (const std::exception& error) {
        message += ": " + utils::message_of(error);
    } catch (...) {
        message += ": a handler or a task has thrown";
    }
    message += failed_allocation_note();
    if (Session* const state = running) state->runtime.abort(EXIT_FAILURE, message);
    std::fflush(nullptr);
    std::fputs(("tenon: " + message + '\n').c_str(), stderr);
    ::_exit(EXIT_FAILURE);
}

void explain(const char* what, const std::exception& error) {
    if (is_debugging() && shmem_my_pe() == 0) fmt::print(stderr, "tenon: {} fails: {}\n", what, error.what());
}

// `stop` finalises a program that exits without shmem_finalize. It is registered after the Runtime has started, so that
// it runs before the exit handlers of the libraries that the Runtime loads.
void start(const Gathering* gathering) {
    end_job_if_exiting();
    if (running != nullptr) {
        if (gathering != nullptr && (gathering->rank != shmem_my_pe() || gathering->size != shmem_n_pes()))
            throw UsageError("OpenSHMEM is running already, with other PEs");
        ++session().starts;
        return;
    }
    const std::size_t limit = symmetric_size().value_or(SIZE_MAX);
    running = new Session(gathering);
    std::atexit(stop);
    Session& state = session();
    const Team& world = state.world.members;
    state.memory.emplace(world, limit);
    state.shared = describe(split_by_memory(world), {});
    if (!is_profiled()) tenon_shmem_inline_windows.ranges = state.memory->ranges();
    if (world.rank() == 0) print_version_and_info();
    world.barrier();
}

void shmem_init() { start(nullptr); }

int shmem_init_thread(int requested, int* provided) {
    if (requested < SHMEM_THREAD_SINGLE || requested > SHMEM_THREAD_MULTIPLE)
        throw_not("requested", requested, "a SHMEM_THREAD_ level");
    start(nullptr);
    shmem_query_thread(provided);
    return 0;
}

void start_pes(int /*npes*/) {
    if (running == nullptr) start(nullptr);
}

// A call after the session has ended is ignored: a library may finalise in a destructor that runs after `stop`.
void shmem_finalize() {
    if (exiting != nullptr || (running == nullptr && has_ended)) return;
    session().world.members.barrier();
    if (--session().starts == 0) stop();
}

void shmem_global_exit(int status) {
    Session& state = session();
    global_status = status;
    if (exiting.exchange(&state) != nullptr) end_job_if_exiting();
    running = nullptr;
    std::exit(status);
}

void shmem_query_thread(int* provided) { *not_null("provided", provided) = SHMEM_THREAD_MULTIPLE; }

void shmem_info_get_version(int* major, int* minor) {
    *not_null("major", major) = SHMEM_MAJOR_VERSION;
    *not_null("minor", minor) = SHMEM_MINOR_VERSION;
}

void shmem_info_get_name(char* name) {
    std::memcpy(not_null("name", name), SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING);
}

}  // namespace tenon::shmem
