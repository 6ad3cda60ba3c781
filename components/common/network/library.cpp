#include "components/common/network/library.hpp"

#include "utils/system_limits.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <string>

// Tenon's library defines it, so it is null in a module, and not in a component that is built in.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] void tenon_get_component_folder(std::string& folder);

namespace tenon::network {
namespace {

std::string folder_of_modules() {
    if (tenon_get_component_folder != nullptr) {
        std::string folder;
        tenon_get_component_folder(folder);
        return folder + '/';
    }
    Dl_info own{};
    if (::dladdr(reinterpret_cast<void*>(&folder_of_modules), &own) == 0)
        throw mca::Declined("it cannot find its own file");
    const std::string module = own.dli_fname;
    return module.substr(0, module.rfind('/') + 1);
}

decltype(&tenon_open_link) load(const char* file) {
    void* const handle = ::dlopen((folder_of_modules() + file).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void* const entry = handle == nullptr ? nullptr : ::dlsym(handle, "tenon_open_link");
    if (entry == nullptr) {
        const std::string why = ::dlerror();
        const bool lacks_room = why.find("failed to map") != std::string::npos;
        throw mca::Declined(
            utils::with_limits("its library does not load: " + why, lacks_room ? utils::memory_limits() : ""));
    }
    return reinterpret_cast<decltype(&tenon_open_link)>(entry);
}

}  // namespace

Library::Library(const char* file, std::span<const Default> defaults) : process_state_(defaults), open_(load(file)) {}

Library::ProcessStateGuard::ProcessStateGuard(std::span<const Default> defaults) {
    for (int number = 1; number < NSIG; ++number)
        ::sigaction(number, nullptr, &actions_.at(static_cast<std::size_t>(number)));
    for (const auto& [variable, value] : defaults) {
        if (std::getenv(variable) == nullptr && ::setenv(variable, value.c_str(), 0) == 0) added_.push_back(variable);
    }
}

Library::ProcessStateGuard::~ProcessStateGuard() {
    for (const char* variable : added_) ::unsetenv(variable);
    for (int number = 1; number < NSIG; ++number) {
        const struct sigaction& before = actions_.at(static_cast<std::size_t>(number));
        struct sigaction now{};
        if (::sigaction(number, nullptr, &now) == 0 && now.sa_handler != before.sa_handler)
            ::sigaction(number, &before, nullptr);
    }
}

}  // namespace tenon::network
