// The transport on libfabric. Loading libfabric takes 200 ms, so only link_ofi.so (rail.cpp and provider.cpp) is linked
// to it, and that module is loaded when the transport is opened.
#include "components/common/network/library.hpp"
#include "components/common/network/transport.hpp"

#include <array>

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
                        "The domains to use, as fi_info names them. If empty, those of the allowed interfaces, or the "
                        "provider's own if it has no IP addresses."},
    tenon_parameter{.name = "provider",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "The provider, such as verbs, efa, cxi or tcp;ofi_rxm. If unset, libfabric's first choice.",
                    .variable = "FI_PROVIDER"},
};

constexpr std::array<network::Library::Default, 7> defaults = {{
    {"IPATH_NO_BACKTRACE", "1"},  // otherwise a provider's library installs signal handlers
    {"HFI_NO_BACKTRACE", "1"},
    {"FI_MR_CACHE_MAX_COUNT", "0"},  // Tenon's rcache is used instead
    {"FI_MR_CACHE_MONITOR", "disabled"},
    {"FI_OFI_RXM_MSG_RX_SIZE", "128"},  // otherwise 4,096 buffers take 70 MiB
    {"FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000"},
    {"FI_OFI_RXM_ENABLE_PASSTHRU", "1"},  // over TCP, it halves the time of a 64 KiB message
}};

struct Transport : network::Transport {
    static int query(mca::Host /*host*/) { return 50; }

    Transport(mca::Host host, tenon_transport_traits& traits,
              const network::Library& library = {"link_ofi.so", defaults})
        : network::Transport(host, traits, [&](const network::Rail::Setup& setup) { return library.open(setup); }) {}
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
