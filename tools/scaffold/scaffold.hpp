#pragma once

#include <filesystem>
#include <string>

namespace tenon::tools {

struct ScaffoldOptions {
    std::string framework;
    std::string name;
    std::filesystem::path folder;
    bool is_cxx = false;
    bool is_wrapper = false;
};

/// Writes a component's source and its Makefile. It overwrites nothing.
int scaffold(const ScaffoldOptions& options);

}  // namespace tenon::tools
