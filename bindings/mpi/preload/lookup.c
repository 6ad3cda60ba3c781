#include "bindings/mpi/preload/lookup.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ISO C has no cast between these two. */
union address {
    void* object;
    tenon_mpi_function function;
};

/* It tells an MPI from a tool. PMPI_Init would not, because Darshan defines that too. */
static const char sign_of_an_mpi[] = "PMPI_Comm_test_inter";

tenon_mpi_function function_in(void* handle, const char* name) {
    return (union address){.object = dlsym(handle, name)}.function;
}

static const char* file_of(tenon_mpi_function function) {
    Dl_info place;
    return function != NULL && dladdr((union address){.function = function}.object, &place) != 0 ? place.dli_fname : "";
}

static const char* own_file(void) { return file_of((tenon_mpi_function)find_mpi); }

static void* open_loaded(const char* file, int flags) {
    return *file == '\0' ? NULL : dlopen(file, RTLD_LAZY | RTLD_NOLOAD | flags);
}

static int list_file(struct dl_phdr_info* object, size_t size, void* list) {
    (void)size;
    (void)fwrite(object->dlpi_name, 1, strlen(object->dlpi_name) + 1, list);
    return 0;
}

/* Opens the first loaded object that defines `name`, or has a dependency that does. A module is loaded before its
 * dependencies, so dlsym on the result searches in the order in which that module's own calls are bound. */
static void* open_scope_of(const char* name) {
    char* files = NULL;
    size_t size = 0;
    FILE* list = open_memstream(&files, &size);
    if (list == NULL) return NULL;
    dl_iterate_phdr(list_file, list); /* dlopen in the callback would take the loader's locks in the wrong order */
    if (fclose(list) != 0) size = 0;

    void* scope = NULL;
    for (size_t at = 0; at < size && scope == NULL; at += strlen(files + at) + 1) {
        void* handle = open_loaded(files + at, RTLD_LOCAL);
        if (handle == NULL) continue;
        const tenon_mpi_function function = function_in(handle, name);
        if (function != NULL && strcmp(file_of(function), own_file()) != 0) {
            scope = handle;
        } else {
            dlclose(handle);
        }
    }
    free(files);
    return scope;
}

const struct mpi_library* find_mpi(void) {
    /* There is no lock, because a library's constructor may call MPI while it holds the loader's. */
    static _Atomic(struct mpi_library*) found;
    struct mpi_library* known = atomic_load(&found);
    if (known != NULL) return known;

    void* scope = NULL;
    tenon_mpi_function sign = function_in(RTLD_NEXT, sign_of_an_mpi);
    if (sign == NULL) scope = open_scope_of(sign_of_an_mpi);
    if (scope != NULL) sign = function_in(scope, sign_of_an_mpi);
    void* handle = open_loaded(file_of(sign), RTLD_LOCAL);
    struct mpi_library* mpi = handle == NULL ? NULL : malloc(sizeof *mpi);
    if (mpi == NULL) return NULL;
    *mpi = (struct mpi_library){
        .file = file_of(sign),
        .handle = handle,
        .scope = scope,
        .is_open_mpi = dlsym(handle, "ompi_mpi_comm_world") != NULL,
        .initialized = (int (*)(int*))function_in(handle, "PMPI_Initialized"),
        .comm_rank = (int (*)(argument, int*))function_in(handle, "PMPI_Comm_rank"),
        .comm_size = (int (*)(argument, int*))function_in(handle, "PMPI_Comm_size"),
        .comm_remote_size = (int (*)(argument, int*))function_in(handle, "PMPI_Comm_remote_size"),
        .comm_test_inter = (int (*)(argument, int*))sign,
        .comm_call_errhandler = (int (*)(argument, int))function_in(handle, "PMPI_Comm_call_errhandler"),
    };
    if (atomic_compare_exchange_strong(&found, &known, mpi)) return mpi;
    free(mpi);
    return known;
}

tenon_mpi_function find_next(const char* name) {
    const tenon_mpi_function global = function_in(RTLD_NEXT, name);
    if (global != NULL) return global;
    const struct mpi_library* mpi = find_mpi();
    void* scope = mpi != NULL ? mpi->scope : open_scope_of(name);
    if (scope == NULL) return NULL;
    const tenon_mpi_function local = function_in(scope, name);
    if (mpi == NULL || strcmp(file_of(local), own_file()) != 0) return local;
    return function_in(mpi->handle, name); /* the module is itself linked to this library */
}

tenon_mpi_function find_tool(const char* name) {
    const struct mpi_library* mpi = find_mpi();
    const tenon_mpi_function next = find_next(name);
    return mpi != NULL && next == function_in(mpi->handle, name) ? NULL : next;
}

static bool has_version(const char* file, const char* suffix) {
    const char* slash = strrchr(file, '/');
    const char* found = strstr(slash == NULL ? file : slash, suffix);
    return found != NULL && (found[strlen(suffix)] == '\0' || found[strlen(suffix)] == '.');
}

const char* abi_of(const struct mpi_library* mpi) {
    const char* suffix = mpi->is_open_mpi ? ".so.40" : ".so.12";
    char real[PATH_MAX]; /* a program may have opened it as libmpi.so */
    if (!has_version(mpi->file, suffix) && (realpath(mpi->file, real) == NULL || !has_version(real, suffix)))
        return NULL;
    return mpi->is_open_mpi ? "openmpi" : "mpich";
}

void make_global(tenon_mpi_function function) { (void)open_loaded(file_of(function), RTLD_GLOBAL); }

bool has_later_copy(void) { return dlsym(RTLD_NEXT, "tenon_mpi_is_preloaded") != NULL; }

__attribute__((visibility("default"))) const bool tenon_mpi_is_preloaded = true;

void find_own_folder(char* folder) {
    /* The loader's own record stays right if LD_PRELOAD has a relative path, and the program changes its directory. */
    char origin[PATH_MAX] = ".";
    void* self = open_loaded(own_file(), RTLD_LOCAL);
    if (self != NULL) (void)dlinfo(self, RTLD_DI_ORIGIN, origin);
    const char* slash = strrchr(own_file(), '/');
    char file[2 * PATH_MAX];
    (void)snprintf(file, sizeof file, "%s/%s", origin, slash == NULL ? own_file() : slash + 1);
    char real[PATH_MAX];
    (void)snprintf(folder, PATH_MAX, "%s", realpath(file, real) == NULL ? origin : dirname(real));
}
