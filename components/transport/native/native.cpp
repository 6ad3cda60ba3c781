// Under `tenon mpi`: packets travel as the MPI's own messages. So a job of several nodes needs no second network
// library, and works on whatever network the MPI does.
#include "components/common/host_mpi.hpp"

#include <tenon/mca/transport.hpp>

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace tenon::native {
namespace {

class Transport {
public:
    using Endpoint = int;

    /// It comes after shared memory, and before the networks.
    static int query(mca::Host host) {
        if (common::find_mpi_link(host) == nullptr) throw mca::Declined(common::needs_mpi);
        return 70;
    }

    Transport(mca::Host host, tenon_transport_traits& traits)
        : link_(*common::find_mpi_link(host)), ranks_(static_cast<std::size_t>(host.job().ranks)) {
        std::iota(ranks_.begin(), ranks_.end(), 0);
        traits.flags = TENON_TRANSPORT_REACHES_ALL | TENON_TRANSPORT_CROSSES_NODES;
        traits.largest_message = utils::MpiLink::largest_message;
    }

    int& connect(int rank) { return ranks_.at(static_cast<std::size_t>(rank)); }
    bool send(int& rank, std::uint64_t tag, std::span<const std::byte> data) { return link_.send(rank, tag, data); }
    bool receive(tenon_message& message) { return link_.receive(message); }
    void consume() { link_.consume(); }

private:
    utils::MpiLink& link_;
    std::vector<int> ranks_;  // the endpoints
};

}  // namespace
}  // namespace tenon::native

TENON_EXPORT_COMPONENT(tenon::mca::transport<tenon::native::Transport>({
    .name = "native",
    .version = PACKAGE_VERSION,
    .description = "Under `tenon mpi`, the MPI's own messages",
}))
