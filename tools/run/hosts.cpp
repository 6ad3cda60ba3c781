#include "tools/run/hosts.hpp"

#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::tools {
namespace {

Host parse_host(const std::string& word) {
    const std::size_t colon = word.find(':');
    const std::string name = word.substr(0, colon);
    const std::int64_t ranks =
        colon == std::string::npos ? 0 : params::parse_integer(word.substr(colon + 1)).value_or(0);
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
    };
    if (name.empty() || name.starts_with('-') || !std::ranges::all_of(name, is_plain) ||
        (colon != std::string::npos && (ranks < 1 || ranks > most_ranks)))
        throw UsageError(fmt::format("--hosts: {} is not HOST or HOST:RANKS", utils::quote(word)));
    return {name, static_cast<int>(ranks)};
}

}  // namespace

std::vector<Host> place_on_hosts(const RunOptions& options) {
    std::vector<Host> hosts;
    std::ranges::transform(utils::split(*options.hosts, ','), std::back_inserter(hosts), parse_host);
    if (hosts.empty()) throw UsageError("--hosts names no host");
    int left = options.ranks;
    for (const Host& host : hosts) {
        if (std::ranges::count(hosts, host.name, &Host::name) > 1)
            throw UsageError(fmt::format("--hosts names {} twice. Write {}:RANKS", host.name, host.name));
        left -= host.ranks;
    }
    auto open = static_cast<int>(std::ranges::count(hosts, 0, &Host::ranks));
    if (left < 0 || (left > 0 && open == 0))
        throw UsageError(
            fmt::format("--hosts places {} ranks, and -n asks for {}", options.ranks - left, options.ranks));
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
