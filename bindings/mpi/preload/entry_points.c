/* The MPI functions that this library defines. Each collective is one jump through a pointer, its target:
 *
 *   MPI_X  -> a profiling tool's MPI_X, if one follows in the search order; otherwise as PMPI_X
 *   PMPI_X -> the binding, once Tenon runs; otherwise the MPI's PMPI_X
 *
 * A target is set by its first call, and again by MPI_Init. Nothing runs when the library is loaded. */
#include "bindings/mpi/preload/narrowing.h"
#include "bindings/mpi/preload/report.h"
#include "bindings/mpi/preload/start.h"

#include <stdatomic.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

struct entry {
    _Atomic(tenon_mpi_function) target;
    const char* name;
    tenon_mpi_function narrowed; /* the target of a large-count form that the MPI lacks */
};

/* Ends the process as the dynamic loader would have. */
static _Noreturn void fail_without(const char* name) {
    REPORT("the program calls %s, but has loaded no library that defines it", name);
    _exit(127);
}

static tenon_mpi_function find_target(const struct entry* entry) {
    const bool is_pmpi = entry->name[0] == 'P';
    const tenon_mpi_function tool = is_pmpi ? NULL : find_tool(entry->name);
    if (tool != NULL) return tool;
    char name[64];
    (void)snprintf(name, sizeof name, "%s%s", is_pmpi ? "" : "P", entry->name);
    const tenon_mpi_function own = find_next(name);
    return own != NULL || find_mpi() == NULL ? own : entry->narrowed;
}

/* `first` is the entry's initial target. If another thread has replaced it meanwhile, that thread's choice stays. */
static tenon_mpi_function set_target(struct entry* entry, tenon_mpi_function first) {
    const tenon_mpi_function target = find_target(entry);
    if (target == NULL) fail_without(entry->name);
    return atomic_compare_exchange_strong(&entry->target, &first, target) ? target : first;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): they make declarations, with MPI's names */
#define LIST_1(type) type a
#define LIST_5(type) LIST_1(type), type b, type c, type d, type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_8(type) LIST_7(type), type h
#define LIST_9(type) LIST_8(type), type i
#define CALL(function, n) ((int (*)(LIST_##n(argument)))(function))(LIST_##n())

#define DEFINE_ENTRY(symbol, n, narrowed)                                                         \
    static int first_##symbol(LIST_##n(argument));                                                \
    static struct entry entry_##symbol = {(tenon_mpi_function)first_##symbol, #symbol, narrowed}; \
    static int first_##symbol(LIST_##n(argument)) {                                               \
        return CALL(set_target(&entry_##symbol, (tenon_mpi_function)first_##symbol), n);          \
    }                                                                                             \
    EXPORTED int symbol(LIST_##n(argument)) {                                                     \
        return CALL(atomic_load_explicit(&entry_##symbol.target, memory_order_relaxed), n);       \
    }

/* The address of `symbol` is that of its first definition, so a tool ahead of this library sees the narrowed call. */
#define DEFINE_LARGE_ENTRY(symbol, n, layout)                                                             \
    static int narrowed_##symbol(LIST_##n(argument)) {                                                    \
        return call_narrowed((tenon_mpi_function)symbol, layout, (argument[most_arguments]){LIST_##n()}); \
    }                                                                                                     \
    DEFINE_ENTRY(symbol##_c, n, (tenon_mpi_function)narrowed_##symbol)

#define DEFINE_PLAIN(name, n) DEFINE_ENTRY(MPI_##name, n, NULL) DEFINE_ENTRY(PMPI_##name, n, NULL)
#define DEFINE_COUNTED(name, n) \
    DEFINE_PLAIN(name, n)       \
    DEFINE_LARGE_ENTRY(MPI_##name, n, LAYOUT_##name) DEFINE_LARGE_ENTRY(PMPI_##name, n, LAYOUT_##name)

TENON_MPI_COUNTED_CALLS(DEFINE_COUNTED)
TENON_MPI_PLAIN_CALLS(DEFINE_PLAIN)

static tenon_mpi_calls native;
static tenon_mpi_calls taken;

#define PLAIN_ROW(name, n) {&entry_MPI_##name, &entry_PMPI_##name, &native.name, &taken.name},
#define COUNTED_ROWS(name, n) PLAIN_ROW(name, n) PLAIN_ROW(name##_c, n)
/* NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming) */

static const struct call {
    struct entry* mpi;
    struct entry* pmpi;
    tenon_mpi_function* native;
    const tenon_mpi_function* taken;
} calls[] = {TENON_MPI_COUNTED_CALLS(COUNTED_ROWS) TENON_MPI_PLAIN_CALLS(PLAIN_ROW)};
enum { call_count = sizeof calls / sizeof *calls };

static void redirect(struct entry* entry, tenon_mpi_function target) {
    if (target != NULL) atomic_store(&entry->target, target);
}

/* Whether each call's MPI_ name goes to a tool. */
static bool has_tool[call_count];

/* An MPI that was loaded with RTLD_LOCAL is about to become global, through Tenon or through Open MPI's own MPI_Init.
 * A tool that was loaded with it must stay ahead of it in the search order. */
static void set_all_targets(void) {
    tenon_mpi_function tools[call_count];
    for (size_t at = 0; at < call_count; ++at) {
        tools[at] = find_tool(calls[at].mpi->name);
        has_tool[at] = tools[at] != NULL;
        *calls[at].native = find_next(calls[at].pmpi->name);
        redirect(calls[at].mpi, find_target(calls[at].mpi));
        redirect(calls[at].pmpi, find_target(calls[at].pmpi));
    }
    make_global(find_tool("MPI_Finalize"));
    for (size_t at = 0; at < call_count; ++at) make_global(tools[at]);
}

static void start_tenon(const struct mpi_library* mpi) {
    tenon_mpi_start_function* start = load_binding(mpi);
    if (start == NULL || start(&native, &taken) == 0) return;
    for (size_t at = 0; at < call_count; ++at) {
        if (*calls[at].native == NULL) continue;
        redirect(calls[at].pmpi, *calls[at].taken);
        if (!has_tool[at]) redirect(calls[at].mpi, *calls[at].taken);
    }
}

/* One initialisation may pass through here twice: as MPI_Init, and then as a tool's call of PMPI_Init. Tenon starts in
 * the first of them to return. That is MPI_Init if the tool has found the MPI's PMPI_Init by dlsym. */
static tenon_mpi_function begin_init(const char* name) {
    static atomic_flag has_prepared = ATOMIC_FLAG_INIT;
    const tenon_mpi_function next = find_next(name);
    if (next == NULL) fail_without(name);
    const struct mpi_library* mpi = find_mpi();
    if (mpi != NULL && !has_later_copy() && !atomic_flag_test_and_set(&has_prepared)) {
        set_all_targets();
        prepare_start(mpi);
    }
    return next;
}

static int end_init(int error) {
    static atomic_flag has_started = ATOMIC_FLAG_INIT;
    const struct mpi_library* mpi = find_mpi();
    if (error != 0 || mpi == NULL || mpi->initialized == NULL || has_later_copy()) return error;
    int is_initialized = 0; /* the call may have gone to a serial stand-in */
    mpi->initialized(&is_initialized);
    if (is_initialized && !atomic_flag_test_and_set(&has_started)) start_tenon(mpi);
    return error;
}

#define DEFINE_INIT(symbol)                                                                                      \
    EXPORTED int symbol(int* argc, char*** argv) {                                                               \
        return end_init(((int (*)(int*, char***))begin_init(#symbol))(argc, argv));                              \
    }                                                                                                            \
    EXPORTED int symbol##_thread(int* argc, char*** argv, int required, int* provided) {                         \
        return end_init(                                                                                         \
            ((int (*)(int*, char***, int, int*))begin_init(#symbol "_thread"))(argc, argv, required, provided)); \
    }

DEFINE_INIT(MPI_Init)
DEFINE_INIT(PMPI_Init)

/* AddressSanitizer ends a program in which any library precedes its own, in case that library replaces a function that
 * it intercepts. This one replaces none. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer's name */
EXPORTED const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
