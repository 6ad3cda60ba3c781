#pragma once

#include "framework/module.hpp"

#include <filesystem>
#include <vector>

namespace tenon::base {

/// The folders of the installed Tenon that this process runs from.
struct Installation {
    std::filesystem::path components;
    std::filesystem::path site_folder;
    std::filesystem::path data;
};

/// Returns the folders that were given to `configure`, relocated to where the running library or command actually is.
/// An installation therefore works wherever its prefix is copied or mounted.
Installation find_installation();

/// The components that `configure --with-static-components` has linked into this library or program.
std::vector<framework::ModuleLocation> built_in_modules();

}  // namespace tenon::base
