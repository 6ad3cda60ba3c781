// The state of OpenSHMEM, from shmem_init until shmem_finalize.
#pragma once

#include "bindings/shmem/address_space.hpp"
#include "bindings/shmem/handles.hpp"

#include <tenon/runtime.hpp>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace tenon::shmem {

/// What a shmem_team_t stands for.
struct TeamEntry {
    Team members;
    shmem_team_config_t config = {};
    std::vector<int> in_world = {};
    std::set<shmem_ctx_t> contexts = {};  ///< destroyed with the team
};

/// What a shmem_ctx_t stands for. Every operation is safe from any thread, so a context owns nothing. It numbers PEs,
/// and its handle marks its operations (see `rma_context`).
struct ContextEntry {
    shmem_team_t handle;  ///< the handle of the context's team
    TeamEntry* team;
};

struct Session {
    explicit Session(const Gathering* gathering);

    std::optional<AddressSpace> memory;
    TeamEntry world;
    TeamEntry shared;
    /// Guards changes to `teams`, `contexts` and each TeamEntry::contexts, and all use of `active_sets`. It is not held
    /// across a collective, a flush or the release of a team.
    std::mutex mutex;
    Handles<shmem_team_t, TeamEntry> teams;
    Handles<shmem_ctx_t, ContextEntry> contexts;
    std::map<std::array<int, 3>, Team> active_sets;  ///< an entry's team is empty while a thread creates it
    int starts = 1;
    int polled_pe = -1;  ///< this PE, if reads of its own memory must poll; it then has no window
    Runtime runtime;     ///< must be destroyed before `memory`, whose release would erase the program's variables
};

/// The session between shmem_init and shmem_finalize, and otherwise null.
extern std::atomic<Session*> running;

/// shmem_global_exit moves the session here from `running`. OpenSHMEM calls from exit handlers then never wait for
/// another PE: shmem_finalize and shmem_free do nothing, and calls that need the session end the job.
extern std::atomic<Session*> exiting;

[[noreturn]] void throw_not_running();

inline Session& session() {
    Session* const state = running.load(std::memory_order_acquire);
    if (state == nullptr) [[unlikely]]
        throw_not_running();
    return *state;
}
inline AddressSpace& memory() { return *session().memory; }

/// Copies the heap's size to where the inline routines read it. Call it after the heap has grown.
void publish_heap_size();

/// Lets the inline routines access that PE directly, if its heap is mapped and its window is free (windows.h).
void open_window(int pe) noexcept;

/// Whether a profiling tool has replaced a routine that the header inlines.
bool is_profiled();

/// Ends the job with the exception that is being handled.
[[noreturn]] void fail_in(const char* routine) noexcept;

/// Says why a routine returns a failure, if SHMEM_DEBUG asks for that.
void explain(const char* what, const std::exception& error);

void start(const Gathering* gathering);
void shmem_init();
int shmem_init_thread(int requested, int* provided);
void start_pes(int npes);
void shmem_finalize();
[[noreturn]] void shmem_global_exit(int status);
void shmem_query_thread(int* provided);
void shmem_info_get_version(int* major, int* minor);
void shmem_info_get_name(char* name);

inline const Team& world_even_while_exiting() { return (exiting != nullptr ? *exiting : session()).world.members; }
inline int shmem_my_pe() { return world_even_while_exiting().rank(); }
inline int shmem_n_pes() { return world_even_while_exiting().size(); }

}  // namespace tenon::shmem
