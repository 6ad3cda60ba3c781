#pragma once

#include "framework/module.hpp"

#include <string>
#include <vector>

namespace tenon::check {

/// The symbols that an ELF module exports, and the libraries that it needs.
struct Linkage {
    std::vector<std::string> exports;
    std::vector<std::string> libraries;
};

/// Reads a module that the dynamic loader has already accepted. Both lists are empty if its section headers are
/// stripped, or if it is built in.
Linkage linkage_of(const framework::ModuleLocation& module);

}  // namespace tenon::check
