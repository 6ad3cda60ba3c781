#pragma once

#include <filesystem>

namespace tenon::base {

struct Installation {
    std::filesystem::path components;
    std::filesystem::path site_folder;
    std::filesystem::path data;
};

/// The folders given to configure, moved as the running library or command has been. So a prefix works wherever it is
/// copied or mounted.
Installation find_installation();

}  // namespace tenon::base
