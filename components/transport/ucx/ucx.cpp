// The transport on UCX. Loading UCX installs signal handlers and patches libc, unless variables forbid that beforehand.
// So only link_ucx.so (rail.cpp) is linked to it, and that module is loaded when the transport is opened, with the
// variables below set.
#include "components/common/network/library_transport.hpp"
#include "components/transport/ucx/transport_names.hpp"
#include "utils/words.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

namespace tenon::ucx {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "devices",
                    .type = TENON_PARAMETER_LIST,
                    .help = "The devices to use, as ucx_info -d names them, or all. Several links take one each. If "
                            "unset, the nearest of the RDMA cards, or else the chosen interface.",
                    .variable = "UCX_NET_DEVICES"},
    tenon_parameter{.name = "tls",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "Which of its own transports UCX may use, such as rc or tcp. If unset, any but posix.",
                    .variable = "UCX_TLS"},
};

using network::LibraryTransport;

/// The words of a variable that lists what to use. There are none if it is unset, excludes, or allows all.
std::vector<std::string> named_in(const char* variable) {
    const char* const text = std::getenv(variable);  // the host has exported the parameter
    std::vector<std::string> words = utils::split(text == nullptr || *text == '^' ? "" : text, ',');
    if (std::ranges::count(words, "all") != 0) words.clear();
    return words;
}

LibraryTransport::Settings ucx_settings() {
    LibraryTransport::Settings settings;
    const auto apply = [&](const char* variable, auto is_rdma) {
        const std::vector<std::string> words = named_in(variable);
        if (words.empty()) return;
        const std::string setting = std::string(variable).append(" is '").append(std::getenv(variable)).append("'");
        if (std::ranges::none_of(words, is_rdma)) settings.why_not_rdma = setting;
        if (std::ranges::all_of(words, is_rdma)) settings.why_not_tcp = setting;
        settings.names_rdma = settings.why_not_rdma.empty();
    };
    apply("UCX_TLS", is_rdma_transport);
    apply("UCX_NET_DEVICES", is_port);
    return settings;
}

std::vector<network::Library::Default> ucx_defaults(std::span<const network::Card> cards) {
    std::vector<network::Library::Default> defaults = {
        {"UCX_TLS", "^posix"},  // a rank that is killed while that transport starts leaves a file in /dev/shm
        {"UCX_ERROR_SIGNALS", ""},
        {"UCX_DEBUG_SIGNO", "0"},
        {"UCX_MEM_EVENTS", "no"},
        {"UCX_LOG_FILE", "stderr"},
        {"UCX_RCACHE_ENABLE", "no"},  // Tenon's rcache is used instead
        {"UCX_IB_REG_METHODS", "direct"},
        {"UCX_MEMTYPE_CACHE", "no"},
        {"UCX_MM_ERROR_HANDLING", "yes"},  // otherwise endpoints with error handling do not use its shared memory
        {"UCX_TCP_CONN_NB", "yes"},        // otherwise connecting to a host that is lost blocks for half a minute
        {"UCX_TCP_TX_SEG_SIZE", "72K"},    // so that a whole message is one system call
        {"UCX_TCP_RX_SEG_SIZE", "72K"},
        {"UCX_UD_TIMEOUT", "1000000m"},      // otherwise a rank that is stopped for 30 s is taken for dead
        {"UCX_WARN_UNUSED_ENV_VARS", "no"},  // since no version knows all of these
    };
    // On soft-RoCE, UCX 1.13 takes the datagrams of its own handshake for another address's, and drops them.
    if (std::ranges::any_of(cards, [](const network::Card& card) { return card.is_ethernet && card.driver.empty(); }))
        defaults.push_back({"UCX_UD_VERBS_ETH_DGID_CHECK", "n"});
    return defaults;
}

struct Transport : LibraryTransport {
    static int query(mca::Host host) { return offer(host, ucx_settings()) ? 40 : 15; }

    Transport(mca::Host host, tenon_transport_traits& traits)
        : LibraryTransport(host, traits, "link_ucx.so", ucx_settings(), ucx_defaults) {}
};

}  // namespace
}  // namespace tenon::ucx

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::ucx::Transport>({
    .name = "ucx",
    .version = PACKAGE_VERSION,
    .description = "Networks through UCX",
    .parameters = tenon::ucx::parameters,
    .variables = "UCX_*",
}))
