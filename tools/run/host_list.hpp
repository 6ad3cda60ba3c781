// The hosts that a user names: in --hosts, or in a hostfile of Open MPI's or MPICH's form.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::tools {

inline constexpr int most_ranks = 4096;

/// One mention of a host. A host may have several.
struct HostEntry {
    std::string name;
    int slots = 0;               ///< 0 if none are given
    int max_slots = most_ranks;  ///< the limit when the ranks outnumber the slots

    bool operator==(const HostEntry&) const = default;
};

struct HostList {
    std::string source;  ///< for messages, such as "--hosts"
    std::vector<HostEntry> entries;
    bool is_file = false;
};

/// These throw UsageError, also if there is no host.
HostList parse_hosts(const std::string& list);
HostList parse_hostfile(std::string_view bytes, const std::string& path);
HostList read_hostfile(const std::string& path);

bool is_host_name(const std::string& name);

/// Whether the name means "this machine" on every machine.
bool is_loopback(const std::string& name);

/// Whether a name resolves to an address of this machine.
bool is_local_address(const std::string& name);

std::vector<std::string> blank_separated(const std::string& text);

}  // namespace tenon::tools
