#pragma once

#include <tenon/mca/component.h>

#include <ltdl.h>

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::framework {

/// Where a module is: in a file of its own, or built into the library or the program, as a preloaded module of libltdl.
struct ModuleLocation {
    std::filesystem::path file;
    std::string name = file.stem();           ///< tenon_FRAMEWORK_NAME
    const lt_dlsymlist* preloaded = nullptr;  ///< the list that has a built-in module

    [[nodiscard]] bool is_built_in() const { return preloaded != nullptr; }

    /// "/usr/lib/tenon/tenon_coll_ring.so", or "tenon_coll_ring built into /usr/lib/libtenon.so.0.0.0"
    [[nodiscard]] std::string describe() const;
};

/// The modules in a list of preloaded symbols. `file` is the library or program that they are linked into.
std::vector<ModuleLocation> preloaded_modules(const lt_dlsymlist* symbols, const std::filesystem::path& file);

/// A loaded module. Its symbols stay local to it.
class Module {
public:
    using EntryFunction = decltype(&tenon_component_entry);

    /// Throws std::invalid_argument, which says why, if the module is not usable.
    explicit Module(const ModuleLocation& location);
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;
    ~Module();

    [[nodiscard]] EntryFunction entry() const { return entry_; }

private:
    lt_dlhandle handle_ = nullptr;
    EntryFunction entry_ = nullptr;
};

}  // namespace tenon::framework
