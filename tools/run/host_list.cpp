#include "tools/run/host_list.hpp"

#include "mca_params/text_file.hpp"
#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <pwd.h>
#include <sys/socket.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <memory>
#include <sstream>

namespace tenon::tools {
namespace {

/// What is wrong with one entry. The caller adds where it stands.
class BadEntry : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

int slots_in(const std::string& text) {
    const int slots = utils::parse_whole<int>(text).value_or(0);
    if (slots < 1) throw BadEntry(fmt::format("{} is not a number of slots above 0", utils::quote(text)));
    return std::min(slots, most_ranks);
}

bool is_ipv6_address(const std::string& text) {
    in6_addr address{};
    return ::inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

/// Removes "USER@" from the front.
void take_user(std::string& word) {
    const std::size_t at = word.find('@');
    if (at == std::string::npos) return;
    const passwd* const self = ::getpwuid(::geteuid());
    if (self == nullptr || word.substr(0, at) != self->pw_name)
        throw BadEntry("it names another user. Give the host alone, and its `User` in ~/.ssh/config");
    word.erase(0, at + 1);
}

/// Parses [USER@]HOST[:SLOTS].
HostEntry parse_entry(std::string word) {
    take_user(word);
    const bool has_brackets = word.starts_with('[') && word.find(']') != std::string::npos;
    const std::size_t end = has_brackets ? word.find(']') + 1 : is_ipv6_address(word) ? word.size() : word.find(':');
    HostEntry entry{has_brackets ? word.substr(1, end - 2) : word.substr(0, end)};
    if (is_ipv6_address(entry.name)) {
        if (!is_loopback(entry.name)) throw BadEntry("other launchers take no IPv6 address. Give the host's name");
        entry.name = "localhost";
    }
    if (word.find('[', 1) != std::string::npos)
        throw BadEntry("ranges are not expanded. List each host, as `scontrol show hostnames` does");
    if (!is_host_name(entry.name) || (end < word.size() && word[end] != ':'))
        throw BadEntry("it is not HOST or HOST:SLOTS");
    if (end < word.size()) entry.slots = slots_in(word.substr(end + 1));
    return entry;
}

/// Applies one of the words that follow a host in a file.
void apply_field(const std::string& word, HostEntry& entry) {
    const std::size_t equals = word.find('=');
    const std::string key = equals == std::string::npos ? "" : utils::lower_case(word.substr(0, equals));
    const std::string value = word.substr(equals + 1);
    if (key == "max_slots" || key == "max-slots") {
        entry.max_slots = slots_in(value);
    } else if (key == "slots" || key == "count" || key == "cpu" || utils::parse_whole<int>(word)) {
        if (entry.slots != 0) throw BadEntry("it gives the slots twice");
        entry.slots = slots_in(value);
    } else if (key == "ifhn") {
        throw BadEntry("ifhn= is not supported. Choose interfaces with --mca transport_if_include");
    } else if (key == "binding") {
        throw BadEntry("binding= is not supported. Use --bind-to");
    } else if (key == "user" || key == "username" || key == "port") {
        throw BadEntry(key + "= is not supported. Put it in ~/.ssh/config");
    } else {
        throw BadEntry(fmt::format("{} is neither slots=N nor max_slots=N. Each host needs a line of its own",
                                   utils::quote(word)));
    }
}

/// Returns a line's words. Blanks around '=' and after the host's ':' do not separate words.
std::vector<std::string> words_of_line(const std::string& line) {
    std::vector<std::string> words;
    for (const std::string& word : blank_separated(line.substr(0, line.find('#')))) {
        const bool continues = !words.empty() && (word.starts_with('=') || word.starts_with(':') ||
                                                  words.back().ends_with('=') || words.back().ends_with(':'));
        (continues ? words.back() : words.emplace_back()) += word;
    }
    // MPICH also separates its fields by colons, as in host:2:ifhn=name.
    for (std::size_t index = 0; index < words.size(); ++index) {
        const std::size_t equals = words[index].find('=');
        const std::size_t colon = equals == std::string::npos ? equals : words[index].rfind(':', equals);
        if (colon == std::string::npos) continue;
        words.push_back(words[index].substr(colon + 1));
        words[index].erase(colon);
    }
    return words;
}

HostEntry parse_line(const std::vector<std::string>& words) {
    if (words.front().find(',') != std::string::npos) throw BadEntry("each host needs a line of its own");
    HostEntry entry = parse_entry(words.front());
    for (auto word = words.begin() + 1; word != words.end(); ++word) apply_field(*word, entry);
    if (entry.slots == 0 && entry.max_slots != most_ranks) entry.slots = entry.max_slots;
    if (entry.slots > entry.max_slots) throw BadEntry("it has more slots than max_slots");
    return entry;
}

}  // namespace

HostList parse_hosts(const std::string& list) {
    HostList hosts{"--hosts", {}};
    for (const std::string& word : utils::split(list, ',')) {
        try {
            hosts.entries.push_back(parse_entry(word));
        } catch (const BadEntry& fault) {
            throw UsageError(fmt::format("--hosts has {}: {}", utils::quote(word), fault.what()));
        }
    }
    if (hosts.entries.empty()) throw UsageError("--hosts names no host");
    return hosts;
}

HostList parse_hostfile(std::string_view bytes, const std::string& path) {
    HostList hosts{"the hostfile " + utils::quote(path), {}, true};
    if (bytes.size() > params::largest_file) throw UsageError(hosts.source + " is larger than the limit of 1 MiB");
    std::istringstream text(params::decode_text(bytes, path, "hostfile"));
    std::string line;
    for (int number = 1; std::getline(text, line); ++number) {
        const std::vector<std::string> words = words_of_line(line);
        try {
            if (!words.empty()) hosts.entries.push_back(parse_line(words));
        } catch (const BadEntry& fault) {
            throw UsageError(fmt::format("{} has {} in line {}: {}", hosts.source, utils::quote(utils::trim(line)),
                                         number, fault.what()));
        }
    }
    if (hosts.entries.empty()) throw UsageError(hosts.source + " names no host");
    return hosts;
}

HostList read_hostfile(const std::string& path) {
    std::string bytes(params::largest_file + 1, '\0');
    std::ifstream file(path);
    file.read(bytes.data(), std::ssize(bytes));
    if (file.fail() && !file.eof()) {
        const std::string why = utils::errno_text();
        throw UsageError(fmt::format("cannot read the hostfile {}: {}", utils::quote(path), why));
    }
    bytes.resize(static_cast<std::size_t>(file.gcount()));
    return parse_hostfile(bytes, path);
}

bool is_host_name(const std::string& name) {
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
    };
    return !name.empty() && !name.starts_with('-') && std::ranges::all_of(name, is_plain);
}

bool is_loopback(const std::string& name) { return name == "localhost" || name == "127.0.0.1" || name == "::1"; }

// Only a local address can be bound.
bool is_local_address(const std::string& name) {
    addrinfo* found = nullptr;
    if (::getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return false;
    const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> address(found, ::freeaddrinfo);
    const utils::FileDescriptor probe(::socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    return ::bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0;
}

std::vector<std::string> blank_separated(const std::string& text) {
    std::istringstream words(text);
    return {std::istream_iterator<std::string>(words), {}};
}

}  // namespace tenon::tools
