// Configures and opens a UCP context, as the version of UCX requires.
#pragma once

#include "components/common/network/rail.hpp"
#include "components/transport/ucx/devices.hpp"
#include "utils/at_scope_exit.hpp"

#include <ucp/api/ucp.h>

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>

namespace tenon::ucx {

template <class Object, auto destroy>
using Handle = std::unique_ptr<Object, std::integral_constant<decltype(destroy), destroy>>;

using Context = Handle<ucp_context, ::ucp_cleanup>;

inline void check(const std::string& call, ucs_status_t status) {
    if (status != UCS_OK) throw std::runtime_error(call + ": " + ::ucs_status_string(status));
}

inline bool is_older_than(unsigned minor_of_first_major) {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    ::ucp_get_version(&major, &minor, &release);
    return major == 1 && minor < minor_of_first_major;
}

// Whether UCX can do atomics in software. Its version 2 protocols are the default from 1.16 on, and in 1.22 they have
// no software atomics for an endpoint with peer error handling.
inline bool emulates_atomics() { return is_older_than(16); }

// `request_size` is the room that each request has for the rail.
//
// With ATOMIC_MODE=cpu, UCX promises that its atomics are coherent with the CPU's. A card's own are not, and the
// ranks of a node update the same words with their CPUs.
inline Context open_context(const network::Rail::Setup& setup, const Devices& devices, std::size_t request_size) {
    ucp_config_t* read = nullptr;
    check("ucp_config_read", ::ucp_config_read(nullptr, nullptr, &read));
    const Handle<ucp_config_t, ::ucp_config_release> configuration(read);
    check("the devices " + devices.list, ::ucp_config_modify(read, "NET_DEVICES", devices.list.c_str()));
    check("ucp_config_modify", ::ucp_config_modify(read, "ATOMIC_MODE", "cpu"));
    // Before 1.14, a put or get ignores the registration that it is given, and would register its buffer each time.
    // It copies through UCX's own buffers instead.
    if (setup.is_for_rdma && is_older_than(14) && std::getenv("UCX_ZCOPY_THRESH") == nullptr)
        check("ucp_config_modify", ::ucp_config_modify(read, "ZCOPY_THRESH", "inf"));

    // Left to itself, UCX takes a RoCE port's first address, and not that of a VLAN.
    constexpr const char* gid_variable = "UCX_IB_GID_INDEX";
    const bool sets_gid = devices.gid_index && std::getenv(gid_variable) == nullptr;
    if (sets_gid) ::setenv(gid_variable, std::to_string(*devices.gid_index).c_str(), 0);
    const utils::AtScopeExit restore([&] {
        if (sets_gid) ::unsetenv(gid_variable);
    });

    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS | UCP_PARAM_FIELD_REQUEST_SIZE;
    params.request_size = request_size;
    params.features =
        UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP;
    params.estimated_num_eps = static_cast<std::size_t>(setup.host.job().ranks);
    ucp_context_h made = nullptr;
    check("ucp_init, on " + devices.list, ::ucp_init(&params, read, &made));
    Context context(made);
    if (setup.is_for_rdma && !has_rdma_resource(made))
        throw mca::Declined("UCX has no RDMA transport on " + devices.list + ". See ucx_info -d");
    return context;
}

}  // namespace tenon::ucx
