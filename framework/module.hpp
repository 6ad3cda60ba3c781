#pragma once

#include <tenon/mca/component.h>

#include <ltdl.h>

#include <filesystem>

namespace tenon::framework {

/// A loaded module file. Its symbols stay local to it.
class Module {
public:
    using EntryFunction = decltype(&tenon_component_entry);

    /// Throws std::invalid_argument, which says why, if the file is not a usable module.
    explicit Module(const std::filesystem::path& file);
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;
    ~Module();

    [[nodiscard]] EntryFunction entry() const { return entry_; }

private:
    lt_dlhandle handle_ = nullptr;
    EntryFunction entry_ = nullptr;
};

}  // namespace tenon::framework
