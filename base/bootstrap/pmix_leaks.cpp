#include "base/bootstrap/pmix_leaks.hpp"

#include "utils/file_descriptor.hpp"
#include "utils/log.hpp"
#include "utils/valgrind.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace tenon::base {
namespace {

using AllocationHook = void(const volatile void*, std::size_t);
using FreeHook = void(const volatile void*);

enum class ThreadOwner : std::uint8_t { unknown, pmix, other };

void (*ignore_object)(const volatile void*) = nullptr;

// With any other model, the first access could itself allocate.
[[gnu::tls_model("initial-exec")]] thread_local ThreadOwner thread_owner = ThreadOwner::unknown;

void on_allocation(const volatile void* object, std::size_t /*size*/) {
    if (thread_owner == ThreadOwner::unknown) {
        std::array<char, 16> name{};
        ::prctl(PR_GET_NAME, name.data());
        thread_owner = std::string_view(name.data()) == pmix_thread_name ? ThreadOwner::pmix : ThreadOwner::other;
    }
    if (thread_owner == ThreadOwner::pmix) ignore_object(object);
}

// Valgrind reads the file at once.
void suppress_in_valgrind() {
    constexpr std::string_view suppression = R"({
   PMIx's own leaks
   Memcheck:Leak
   ...
   obj:*/libpmix.so*
}
)";
    const utils::FileDescriptor file(::memfd_create("tenon-suppressions", MFD_CLOEXEC));
    if (file && utils::write_all(file.get(), suppression)) {
        const std::string path = "/proc/self/fd/" + std::to_string(file.get());
        // A file that it cannot open would end the program.
        if (::access(path.c_str(), R_OK) == 0) utils::add_valgrind_option(("--suppressions=" + path).c_str());
    }
}

}  // namespace

void hide_pmix_leaks() {
    static std::once_flag once;
    std::call_once(once, [] {
        if (utils::is_under_valgrind()) suppress_in_valgrind();
        const auto install = reinterpret_cast<int (*)(AllocationHook*, FreeHook*)>(
            ::dlsym(RTLD_DEFAULT, "__sanitizer_install_malloc_and_free_hooks"));
        ignore_object = reinterpret_cast<decltype(ignore_object)>(::dlsym(RTLD_DEFAULT, "__lsan_ignore_object"));
        if (install != nullptr && ignore_object != nullptr)
            install(on_allocation, [](const volatile void* /*object*/) {});
    });
    thread_owner = ThreadOwner::pmix;
}

}  // namespace tenon::base
