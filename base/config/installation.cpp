#include "base/config/installation.hpp"

#include <dlfcn.h>
#include <link.h>

#include <optional>
#include <string>

// The build generates it: see contrib/make/static.inc.
extern "C" const lt_dlsymlist tenon_built_in_symbols[];  // NOLINT(modernize-avoid-c-arrays)

namespace tenon::base {
namespace {

namespace fs = std::filesystem;

/// The path of the library, or of the program, that this code is linked into.
fs::path own_file() {
    Dl_info information{};
    void* map = nullptr;
    const bool found = ::dladdr1(reinterpret_cast<void*>(&find_installation), &information, &map, RTLD_DL_LINKMAP) != 0;
    const char* name = found ? static_cast<link_map*>(map)->l_name : "";
    std::error_code error;
    return fs::canonical(*name == '\0' ? "/proc/self/exe" : name, error);
}

/// Returns `folder` relative to the configured prefix, or nothing if it lies outside the prefix.
std::optional<fs::path> inside_prefix(const fs::path& folder) {
    const fs::path relative = folder.lexically_normal().lexically_relative(fs::path(TENON_PREFIX).lexically_normal());
    return relative.empty() || *relative.begin() == ".." ? std::nullopt : std::optional(relative);
}

fs::path running_prefix() {
    const std::string folder = own_file().parent_path();
    for (const char* configured : {TENON_LIBDIR, TENON_COMMANDDIR}) {
        const std::optional<fs::path> tail = inside_prefix(configured);
        if (!tail || !folder.ends_with("/" + tail->native())) continue;
        const fs::path prefix = folder.substr(0, folder.size() - tail->native().size());
        std::error_code error;
        if (fs::is_directory(prefix / inside_prefix(TENON_COMPONENTDIR).value_or(""), error)) return prefix;
    }
    return TENON_PREFIX;
}

}  // namespace

Installation find_installation() {
    const fs::path prefix = running_prefix();
    const auto moved = [&](const char* folder) { return prefix / inside_prefix(folder).value_or(folder); };
    return {.components = moved(TENON_COMPONENTDIR), .site_folder = moved(TENON_SITEDIR), .data = moved(TENON_DATADIR)};
}

std::vector<framework::ModuleLocation> built_in_modules() {
    return framework::preloaded_modules(tenon_built_in_symbols, own_file());
}

}  // namespace tenon::base

// For built-in components, which have no file of their own to start from: see components/common/network/library.cpp.
extern "C" void tenon_get_component_folder(std::string& folder) {
    folder = tenon::base::find_installation().components;
}
