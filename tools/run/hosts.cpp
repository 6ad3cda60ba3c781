#include "tools/run/hosts.hpp"

#include "mca_params/values.hpp"
#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <memory>
#include <sstream>

namespace tenon::tools {
namespace {

constexpr const char* lsf_list = "LSB_MCPU_HOSTS";

// The variables that name a file, and whether its lines have a number of slots.
constexpr std::array<std::pair<const char*, bool>, 3> node_files = {
    {{"LSB_DJOB_HOSTFILE", false}, {"PE_HOSTFILE", true}, {"PBS_NODEFILE", false}}};

bool is_host_name(const std::string& name) {
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
    };
    return !name.empty() && !name.starts_with('-') && std::ranges::all_of(name, is_plain);
}

Host parse_host(const std::string& word) {
    const std::size_t colon = word.find(':');
    const std::string name = word.substr(0, colon);
    const std::int64_t ranks =
        colon == std::string::npos ? 0 : params::parse_integer(word.substr(colon + 1)).value_or(0);
    if (!is_host_name(name) || (colon != std::string::npos && (ranks < 1 || ranks > most_ranks)))
        throw UsageError(fmt::format("--hosts: {} is not HOST or HOST:RANKS", utils::quote(word)));
    return {name, static_cast<int>(ranks)};
}

std::vector<std::string> blank_separated(const std::string& text) {
    std::istringstream words(text);
    return {std::istream_iterator<std::string>(words), {}};
}

/// Adds slots to a host, which may be listed already. Returns false if the name or the number is malformed.
bool add_slots(std::vector<Host>& hosts, const std::string& name, const std::string& slots) {
    const int count = utils::parse_whole<int>(slots).value_or(-1);
    if (!is_host_name(name) || count < 0) return false;
    if (count == 0) return true;
    auto host = std::ranges::find(hosts, name, &Host::name);
    if (host == hosts.end()) host = hosts.insert(host, {name, 0});
    host->ranks = std::min(host->ranks + std::min(count, most_ranks), most_ranks);
    return true;
}

/// Each line names a host, and counts as one slot. With `has_slots`, a line has a host, its number of slots, and
/// further fields that are ignored.
std::vector<Host> read_node_file(const char* variable, const std::string& path, bool has_slots) {
    const std::string subject = fmt::format("{} names {}", variable, utils::quote(path));
    std::ifstream file(path);
    std::vector<Host> hosts;
    std::string line;
    for (int number = 1; std::getline(file, line); ++number) {
        if (number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
        const std::vector<std::string> words = blank_separated(line.substr(0, line.find('#')));
        if (words.empty()) continue;
        const bool is_whole = (has_slots ? words.size() >= 2 : words.size() == 1) &&
                              utils::trim(line).find('\r') == std::string_view::npos;
        if (!is_whole || !add_slots(hosts, words[0], has_slots ? words[1] : "1"))
            throw UsageError(fmt::format("{}, whose line {} is not {}: {}", subject, number,
                                         has_slots ? "HOST SLOTS ..." : "one host's name", utils::quote(line)));
    }
    if (!file.eof()) {
        const std::string why = utils::errno_text();
        throw UsageError(fmt::format("{}, which cannot be read: {}. Unset it to run on this host alone", subject, why));
    }
    if (hosts.empty()) throw UsageError(subject + ", which has no host. Unset it to run on this host alone");
    return hosts;
}

std::vector<Host> read_lsf_list(const std::string& list) {
    const std::vector<std::string> words = blank_separated(list);
    std::vector<Host> hosts;
    for (std::size_t at = 0; at < words.size(); at += 2) {
        if (at + 1 == words.size() || !add_slots(hosts, words[at], words[at + 1]))
            throw UsageError(fmt::format("{} is not HOST SLOTS ..., at {}", lsf_list, utils::quote(words[at])));
    }
    return hosts;
}

}  // namespace

// Only a local address can be bound.
bool is_local_address(const std::string& name) {
    addrinfo* found = nullptr;
    if (::getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return false;
    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> address(found, ::freeaddrinfo);
    const utils::FileDescriptor probe(::socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    return ::bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0;
}

bool has_allocation(const utils::Environment& environment) {
    return environment.contains(lsf_list) ||
           std::ranges::any_of(node_files, [&](const auto& file) { return environment.contains(file.first); });
}

std::vector<Host> allocated_hosts(const utils::Environment& environment) {
    if (const std::string list = utils::value_of(environment, lsf_list); !list.empty()) return read_lsf_list(list);
    for (const auto& [variable, has_slots] : node_files) {
        if (const std::string path = utils::value_of(environment, variable); !path.empty())
            return read_node_file(variable, path, has_slots);
    }
    return {};
}

std::vector<Host> place_in_slots(const std::vector<Host>& allocation, int ranks) {
    std::vector<Host> hosts = allocation;
    for (Host& host : hosts) host.ranks = 0;
    const int most_slots = std::ranges::max(allocation, {}, &Host::ranks).ranks;
    for (int slot = 0; ranks > 0; slot = (slot + 1) % most_slots) {
        for (std::size_t index = 0; index < hosts.size() && ranks > 0; ++index) {
            if (slot >= allocation[index].ranks) continue;
            ++hosts[index].ranks;
            --ranks;
        }
    }
    std::erase_if(hosts, [](const Host& host) { return host.ranks == 0; });
    return hosts;
}

std::vector<Host> place_on_hosts(const std::string& list, int ranks) {
    std::vector<Host> hosts;
    std::ranges::transform(utils::split(list, ','), std::back_inserter(hosts), parse_host);
    if (hosts.empty()) throw UsageError("--hosts names no host");
    int left = ranks;
    for (const Host& host : hosts) {
        if (std::ranges::count(hosts, host.name, &Host::name) > 1)
            throw UsageError(fmt::format("--hosts names {} twice. Write {}:RANKS", host.name, host.name));
        left -= host.ranks;
    }
    auto open = static_cast<int>(std::ranges::count(hosts, 0, &Host::ranks));
    if (left < 0 || (left > 0 && open == 0))
        throw UsageError(fmt::format("--hosts places {} ranks, and -n asks for {}", ranks - left, ranks));
    for (Host& host : hosts) {
        if (host.ranks != 0) continue;
        host.ranks = (left + open - 1) / open;
        left -= host.ranks;
        --open;
    }
    std::erase_if(hosts, [](const Host& host) { return host.ranks == 0; });
    return hosts;
}

}  // namespace tenon::tools
