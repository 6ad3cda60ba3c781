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
    std::set<shmem_ctx_t> contexts = {};  ///< they are destroyed with it
};

/// What a shmem_ctx_t stands for. Every operation is safe from any thread, so a context is only a way to number PEs.
struct ContextEntry {
    shmem_team_t handle;  ///< of its team
    TeamEntry* team;
};

struct Session {
    explicit Session(const Gathering* gathering);

    std::optional<AddressSpace> memory;
    TeamEntry world;
    TeamEntry shared;
    std::mutex mutex;  ///< for changes to the teams and their contexts, and for the active sets
    Handles<shmem_team_t, TeamEntry> teams;
    Handles<shmem_ctx_t, ContextEntry> contexts;
    std::map<std::array<int, 3>, Team> active_sets;  ///< a team is empty while a thread makes it
    int starts = 1;
    Runtime runtime;  ///< it ends first, and so leaves the program's variables as they are
};

/// Null outside that time.
extern std::atomic<Session*> running;

/// shmem_global_exit moves it here, so that an exit handler's calls end the job, and meet no other PE.
extern std::atomic<Session*> exiting;

[[noreturn]] void throw_not_running();

inline Session& session() {
    Session* const state = running.load(std::memory_order_acquire);
    if (state == nullptr) [[unlikely]]
        throw_not_running();
    return *state;
}
inline AddressSpace& memory() { return *session().memory; }

/// After the heap has grown.
void publish_heap_size();

/// Lets the inline routines reach that PE from now on, if its heap is mapped.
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
