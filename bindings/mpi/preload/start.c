#include "bindings/mpi/preload/start.h"

#include "bindings/mpi/handshake/handshake.h"
#include "bindings/mpi/preload/report.h"
#include "bindings/mpi/preload/roll_call.h"

#include <dlfcn.h>
#include <limits.h>

/* What `prepare_start` leaves for `load_binding`. */
static struct launch launch;
static struct roll_call roll_call = {.mark = -1, .probe = -1};
static char own_folder[PATH_MAX];
static bool has_modules;

struct path {
    char text[PATH_MAX + 64];
};

static struct path path_of(const char* abi, const char* module) {
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "%s/tenon/mpi/%s/%s", own_folder, abi, module);
    return path;
}

void prepare_start(const struct mpi_library* mpi) {
    launch = read_launch(mpi->is_open_mpi);
    find_own_folder(own_folder);
    const char* abi = abi_of(mpi);
    has_modules = abi != NULL && access(path_of(abi, "handshake.so").text, R_OK) == 0;
    if (has_modules && launch.is_one_node) roll_call = join_roll_call(&launch);
}

/* Whether this rank speaks for the job while the MPI cannot be asked for ranks. */
static bool is_first_rank(void) {
    if (launch.rank < 0 || launch.size == 1) return launch.is_vouched;
    return launch.rank == 0;
}

static const tenon_mpi_handshake_functions* load_handshake(const struct mpi_library* mpi) {
    const char* abi = abi_of(mpi);
    if (!has_modules) {
        if (!is_first_rank()) return NULL;
        if (abi == NULL) {
            REPORT_MPI_ALONE("%s has neither Open MPI's ABI nor MPICH's", mpi->file);
        } else {
            REPORT_MPI_ALONE("this Tenon was built without support for %s (configure --with-%s)", mpi->file, abi);
        }
        return NULL;
    }
    /* The modules are not linked to the MPI, because each derivative of an MPI has its own name for the library. */
    make_global((tenon_mpi_function)mpi->comm_test_inter);
    void* module = dlopen(path_of(abi, "handshake.so").text, RTLD_NOW | RTLD_LOCAL);
    const tenon_mpi_handshake_functions* handshake = module == NULL ? NULL : dlsym(module, "tenon_mpi_handshake");
    if (handshake == NULL && is_first_rank()) REPORT_MPI_ALONE("cannot load the MPI binding (%s)", dlerror());
    return handshake;
}

/* It sends no message. If the answer is no, one rank says why. */
static bool may_all_have_tenon(tenon_mpi_world world) {
    if (world.size == 1) return launch.is_vouched;
    if (launch.is_one_node && launch.size == world.size) {
        const int missing = lowest_rank(&roll_call, &launch, false);
        if (missing >= 0 && lowest_rank(&roll_call, &launch, true) == launch.rank)
            REPORT_MPI_ALONE("rank %d was not started with `tenon mpi`", missing);
        return missing < 0;
    }
    if (!launch.is_vouched && world.rank == 0) {
        REPORT_MPI_ALONE("%s", "LD_PRELOAD may not have reached all ranks (start each with `tenon mpi`)");
    }
    return launch.is_vouched;
}

tenon_mpi_start_function* load_binding(const struct mpi_library* mpi) {
    const tenon_mpi_handshake_functions* handshake = load_handshake(mpi);
    if (handshake == NULL) return NULL;
    const tenon_mpi_world world = handshake->world();
    /* A rank that stops here keeps its mark, since it cannot know when the others have looked. */
    if (world.is_spawned || !may_all_have_tenon(world)) return NULL;

    const bool is_one_build = handshake->greet();
    leave_roll_call(&roll_call);
    if (!is_one_build) {
        if (world.rank == 0) REPORT_MPI_ALONE("%s", "the ranks have different versions of Tenon");
        return NULL;
    }

    /* The module's own symbols are bound at once. Those of libtenon are bound when they are used, since it may get the
     * MPI's versions of the libraries that both need. */
    void* module = dlopen(path_of(abi_of(mpi), "binding.so").text, RTLD_LAZY | RTLD_LOCAL);
    const tenon_mpi_function start = module == NULL ? NULL : function_in(module, "tenon_mpi_start");
    char reason[1024] = "";
    if (start == NULL) (void)snprintf(reason, sizeof reason, "%s", dlerror());
    const int failed = handshake->lowest_failed_rank(start == NULL);
    if (failed == world.rank) REPORT_MPI_ALONE("rank %d cannot load the MPI binding (%s)", failed, reason);
    return failed < 0 ? (tenon_mpi_start_function*)start : NULL;
}
