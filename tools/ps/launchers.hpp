#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>

namespace tenon::tools {

/// Whether a launcher's host name means this machine. Some launchers cut a name at its first dot, and some add the
/// domain. If both names have a domain, they must be equal.
bool is_this_host(const std::string& name);

/// The user's running launchers on this machine that serve PMIx tools, with their rendezvous files.
std::map<pid_t, std::filesystem::path> find_launchers();

}  // namespace tenon::tools
