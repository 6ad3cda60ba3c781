// The transport on libfabric. Loading libfabric takes 200 ms, so only link_ofi.so (rail.cpp and provider.cpp) is linked
// to it, and that module is loaded when the transport is opened.
#include "components/common/network/library_transport.hpp"
#include "components/transport/ofi/provider_names.hpp"
#include "components/transport/ofi/rxm_buffers.hpp"
#include "utils/words.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

namespace tenon::ofi {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "coherent_atomics",
                    .type = TENON_PARAMETER_BOOLEAN,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "false",
                    .help = "Use the provider's atomics. libfabric does not promise that they are atomic against the "
                            "CPU's, so set it only where you know that. Otherwise the target's CPU does them."},
    tenon_parameter{.name = "devices",
                    .type = TENON_PARAMETER_LIST,
                    .default_value = "",
                    .help =
                        "The domains to use, as fi_info names them. If empty, the nearest of the RDMA cards, or else "
                        "the allowed interfaces."},
    tenon_parameter{.name = "provider",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "The provider, such as verbs, efa, cxi or tcp;ofi_rxm. If unset, the first that opens.",
                    .variable = "FI_PROVIDER"},
};

using network::LibraryTransport;

LibraryTransport::Settings settings_of(mca::Host host) {
    LibraryTransport::Settings settings;
    const char* const variable = std::getenv("FI_PROVIDER");  // the host has exported the parameter
    std::vector<std::string> providers = utils::split(variable == nullptr || *variable == '^' ? "" : variable, ',');
    std::erase_if(providers, is_utility);
    const std::string devices_text = host.parameter("devices").text;
    const std::vector<std::string> devices = utils::split(devices_text, ',');
    if (!providers.empty()) {
        const std::string setting = "the provider is set to '" + std::string(variable) + "'";
        settings.names_rdma = !std::ranges::all_of(providers, is_tcp);
        if (!settings.names_rdma) settings.why_not_rdma = setting;
        if (std::ranges::none_of(providers, is_tcp)) settings.why_not_tcp = setting;
    } else if (!devices.empty()) {
        settings.names_rdma = !std::ranges::all_of(devices, network::is_interface);
        if (!settings.names_rdma) settings.why_not_rdma = "transport_ofi_devices is '" + devices_text + "'";
    }
    return settings;
}

std::vector<network::Library::Default> defaults_for(int ranks, std::span<const network::Card> cards) {
    std::vector<network::Library::Default> defaults = {
        {"IPATH_NO_BACKTRACE", "1"},  // otherwise a provider's library installs signal handlers
        {"HFI_NO_BACKTRACE", "1"},
        {"FI_UNIVERSE_SIZE", std::to_string(ranks)},  // rxm's completion queue has room for that many peers
        {"FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000"},
        {"FI_OFI_RXM_ENABLE_PASSTHRU", "1"},  // over TCP, it halves the time of a 64 KiB message
    };
    if (!cards.empty() && should_share_receives(ranks)) {
        defaults.push_back({"FI_OFI_RXM_USE_SRX", "1"});
    } else if (cards.empty() || !shares_receives()) {
        // Over TCP, which needs no buffer until it reads, the shared queue would otherwise take 70 MiB.
        defaults.push_back({"FI_OFI_RXM_MSG_RX_SIZE", std::to_string(receives_for_one_peer)});
    }

    // cxi ignores the registrations that it is given, and maps each buffer itself through libfabric's cache. In its
    // default mode, it aborts when unexpected messages have used up the card's entries.
    if (std::ranges::any_of(cards, [](const network::Card& card) { return card.name.starts_with("cxi"); })) {
        defaults.push_back({"FI_CXI_RX_MATCH_MODE", "hybrid"});
    } else {
        defaults.push_back({"FI_MR_CACHE_MAX_COUNT", "0"});  // Tenon's rcache is used instead
        defaults.push_back({"FI_MR_CACHE_MONITOR", "disabled"});
    }

    // Before Linux 5.13, EFA aborts a process that forks without this. It also aborts if huge pages are asked for too.
    if (std::ranges::count(cards, "efa", &network::Card::driver) != 0 &&
        std::getenv("FI_EFA_USE_HUGE_PAGE") == nullptr && std::getenv("RDMAV_HUGEPAGES_SAFE") == nullptr)
        defaults.push_back({"FI_EFA_FORK_SAFE", "1"});
    return defaults;
}

struct Transport : LibraryTransport {
    static int query(mca::Host host) { return offer(host, settings_of(host)) ? 50 : 20; }

    Transport(mca::Host host, tenon_transport_traits& traits)
        : LibraryTransport(host, traits, "link_ofi.so", settings_of(host),
                           [&](auto cards) { return defaults_for(host.job().ranks, cards); }) {}
};

}  // namespace
}  // namespace tenon::ofi

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::ofi::Transport>({
    .name = "ofi",
    .version = PACKAGE_VERSION,
    .description = "Networks through libfabric",
    .parameters = tenon::ofi::parameters,
    .variables = "FI_*",
}))
