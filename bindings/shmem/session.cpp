#include "bindings/shmem/session.hpp"

#include "base/api/shmem_backend.hpp"
#include "bindings/shmem/arguments.hpp"
#include "bindings/shmem/environment.hpp"
#include "bindings/shmem/teams.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

tenon_shmem_windows tenon_shmem_inline_windows;

namespace tenon::shmem {

std::atomic<Session*> running = nullptr;
std::atomic<Session*> exiting = nullptr;

namespace {

std::atomic<int> global_status = 0;
bool has_ended = false;

Runtime make_runtime(const Gathering* gathering) {
    const Settings settings = is_debugging() ? Settings{{"mca_explain", "true"}} : Settings();
    return gathering == nullptr ? Runtime(settings) : Runtime(*gathering, settings);
}

/// The ranks of this node, if they can load and store each other's memory.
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

Session::Session(const Gathering* gathering) : runtime(make_runtime(gathering)) { world.members = runtime.world(); }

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
    if (owner != nullptr || state == nullptr) return;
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
        message += std::string(": ") + error.what();
    } catch (...) {
        message += ": a handler or a task has thrown";
    }
    if (Session* const state = running) state->runtime.abort(EXIT_FAILURE, message);
    std::fflush(nullptr);
    std::fputs(("tenon: " + message + '\n').c_str(), stderr);
    ::_exit(EXIT_FAILURE);
}

void explain(const char* what, const std::exception& error) {
    if (is_debugging() && shmem_my_pe() == 0) fmt::print(stderr, "tenon: {} fails: {}\n", what, error.what());
}

// A program that ends without shmem_finalize is finalised as it exits, before the handlers of the Runtime's libraries.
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
    if (world.rank() == 0) print_what_is_asked();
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

// Libraries that finalise in their destructors may come after the exit handler.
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
