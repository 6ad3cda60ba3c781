// The transport on UCX. Loading UCX installs signal handlers and patches libc, unless variables forbid that beforehand.
// So only link_ucx.so (rail.cpp) is linked to it, and that module is loaded when the transport is opened, with the
// variables below set.
#include "components/common/network/library.hpp"
#include "components/common/network/transport.hpp"

#include <array>

namespace tenon::ucx {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "devices",
                    .type = TENON_PARAMETER_LIST,
                    .help = "The devices to use, as ucx_info -d names them, or all. Several links take one each. If "
                            "unset, the chosen interface and the RDMA cards.",
                    .variable = "UCX_NET_DEVICES"},
    tenon_parameter{.name = "tls",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "Which of its own transports UCX may use, such as rc or tcp. If unset, any.",
                    .variable = "UCX_TLS"},
};

constexpr std::array<network::Library::Default, 13> defaults = {{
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
}};

struct Transport : network::Transport {
    static int query(mca::Host /*host*/) { return 40; }

    Transport(mca::Host host, tenon_transport_traits& traits,
              const network::Library& library = {"link_ucx.so", defaults})
        : network::Transport(host, traits, [&](const network::Rail::Setup& setup) { return library.open(setup); }) {}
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
