// The transport on plain TCP sockets, for networks without RDMA. It needs no library.
#include "components/transport/tcp/transport.hpp"

#include <array>

namespace tenon::tcp {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "congestion_control",
                    .type = TENON_PARAMETER_TEXT,
                    .help = "The kernel's congestion control for the connections, such as cubic or dctcp. If unset, "
                            "the system's, or reno if that is BBR, whose pacing delays bursts."},
};

}  // namespace
}  // namespace tenon::tcp

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::tcp::Transport>({
    .name = "tcp",
    .version = PACKAGE_VERSION,
    .description = "Networks through TCP sockets",
    .parameters = tenon::tcp::parameters,
}))
