#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>

namespace tenon::tools {

/// The user's running launchers on this machine that serve PMIx tools, with their rendezvous files.
std::map<pid_t, std::filesystem::path> find_launchers();

}  // namespace tenon::tools
