#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::check {

struct Linkage {
    std::vector<std::string> exports;
    std::vector<std::string> libraries;
};

/// Of a module that the loader has accepted. Both are empty if its section headers have been stripped.
Linkage linkage_of(const std::filesystem::path& module);

}  // namespace tenon::check
