// Defines the library's C symbols, from the tables in routines.h. Each routine is defined under its profiling name
// (pshmem_...), and its standard name is a weak alias of that.
#include "bindings/shmem/collectives.hpp"
#include "bindings/shmem/heap.hpp"
#include "bindings/shmem/locks.hpp"
#include "bindings/shmem/waits.hpp"

namespace tenon::shmem {
namespace {

/// Calls the C++ implementation of a routine, and ends the job if it throws. If the implementation takes a context and
/// the C routine has none, it gets SHMEM_CTX_DEFAULT.
template <auto routine, class... Arguments>
[[gnu::always_inline]] inline auto enter(const char* name, Arguments... arguments) noexcept {
    try {
        if constexpr (std::is_invocable_v<decltype(routine), Arguments...>) {
            return routine(arguments...);
        } else {
            return routine(SHMEM_CTX_DEFAULT, arguments...);
        }
    } catch (...) {
        fail_in(name);
    }
}

void start_gathered(int pe, int npes, shmemx_allgather_t allgather, void* context) {
    not_null("allgather", allgather);
    const auto checked = [&](utils::Bytes own, std::span<std::byte> all) {
        if (allgather(context, own.data(), all.data(), own.size()) != 0) throw Error("allgather has failed");
    };
    const Gathering gathering{pe, npes, checked};
    start(&gathering);
}

/// Lives while an inline routine (inline.h) falls back on the library's routine. That call may map the PE's heap, so
/// the destructor tries to enable the inline path for that PE.
struct SlowPath {
    ~SlowPath() { open_window(pe); }

    int pe;
};

Runtime* runtime_of_session() { return &session().runtime; }

}  // namespace
}  // namespace tenon::shmem

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming)
#define TENON_SHMEM_AFTER_NAME(...) __VA_OPT__(, ) __VA_ARGS__
#define TENON_SHMEM_DEFINE(result, name, routine, parameters, arguments)                                       \
    result p##name parameters { return tenon::shmem::enter<routine>(#name TENON_SHMEM_AFTER_NAME arguments); } \
    TENON_API __attribute__((weak, alias("p" #name))) result name parameters;
#define TENON_SHMEM_DEFINE_TYPED(result, name, generic, T, parameters, arguments) \
    TENON_SHMEM_DEFINE(result, name, tenon::shmem::generic<T>, parameters, arguments)
#define TENON_SHMEM_DEFINE_PLAIN(result, name, same, T, parameters, arguments) \
    TENON_SHMEM_DEFINE(result, name, tenon::shmem::same, parameters, arguments)
#define TENON_SHMEM_DEFINE_SLOW_PATH(result, name, generic, T, parameters, arguments) \
    result tenon_##name parameters {                                                  \
        const tenon::shmem::SlowPath slow_path{pe};                                   \
        return name arguments;                                                        \
    }
#define TENON_SHMEM_IS_REPLACED(result, name, generic, T, parameters, arguments) differ(&name, &p##name),

extern "C" {
TENON_SHMEM_TYPED_ROUTINES(TENON_SHMEM_DEFINE_TYPED)
TENON_SHMEM_LONG_ROUTINES(TENON_SHMEM_DEFINE_TYPED)
TENON_SHMEM_PLAIN_ROUTINES(TENON_SHMEM_DEFINE_PLAIN)
TENON_SHMEM_INLINED_ROUTINES(TENON_SHMEM_DEFINE_SLOW_PATH)

void pshmem_global_exit(int status) {
    tenon::shmem::enter<tenon::shmem::shmem_global_exit>("shmem_global_exit", status);
    std::abort();
}
__attribute__((weak)) void shmem_global_exit(int status) { pshmem_global_exit(status); }

void pshmem_pcontrol(int /*level*/, ...) {}  // NOLINT(modernize-avoid-variadic-functions)
__attribute__((weak, alias("pshmem_pcontrol"))) void shmem_pcontrol(int level, ...);

void shmemx_init_gathered(int pe, int npes, shmemx_allgather_t allgather, void* context) {
    tenon::shmem::enter<tenon::shmem::start_gathered>("shmemx_init_gathered", pe, npes, allgather, context);
}
}

tenon::Runtime& shmemx_runtime() { return *tenon::shmem::enter<tenon::shmem::runtime_of_session>("shmemx_runtime"); }

// Compares each inlined routine's address with that of its profiling name. The volatile keeps the compiler from
// assuming that a name and its alias are the same function.
bool tenon::shmem::is_profiled() {
    const auto differ = [](auto* own, auto* profiling_name) {
        auto* volatile const found = own;
        return found != profiling_name;
    };
    const std::array replaced = {TENON_SHMEM_INLINED_ROUTINES(TENON_SHMEM_IS_REPLACED)};
    return std::ranges::any_of(replaced, std::identity());
}
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-identifier-naming)
