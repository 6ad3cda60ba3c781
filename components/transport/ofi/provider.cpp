#include "components/transport/ofi/provider.hpp"

#include "utils/words.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tenon::ofi {
namespace {

constexpr std::uint32_t interface_version = FI_VERSION(1, 11);

// The rail supports every mode that is named here, and asks for no ordering.
Handle<fi_info> hints_for(std::uint64_t reach, bool wants_atomics) {
    Handle<fi_info> hints(fi_allocinfo());
    if (!hints) throw std::bad_alloc();
    hints->caps = FI_MSG | FI_RMA | reach | (wants_atomics ? FI_ATOMIC : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    return hints;
}

// It prefers providers that also reach this node, if that has several ranks, but accepts one that reaches only other
// nodes. A job on one node requires neither capability, since some node-local providers do not declare theirs.
Handle<fi_info> list_providers(mca::Host host) {
    const bool wants_atomics = host.parameter("coherent_atomics").integer != 0;
    const std::uint64_t needed = host.job().nodes > 1 ? FI_REMOTE_COMM : 0;
    const std::uint64_t wanted = host.job().local_ranks > 1 ? needed | FI_LOCAL_COMM : needed;
    for (const std::uint64_t reach : {wanted, needed}) {
        fi_info* list = nullptr;
        const int result =
            ::fi_getinfo(interface_version, nullptr, nullptr, 0, hints_for(reach, wants_atomics).get(), &list);
        if (result == 0) return Handle<fi_info>(list);
        if (result != -FI_ENODATA) check("fi_getinfo", result);
    }
    const char* const filter = std::getenv("FI_PROVIDER");
    throw mca::Declined(std::string("libfabric has no provider of reliable messages and RMA") +
                        (wants_atomics ? " with atomics" : "") +
                        (filter == nullptr ? "" : " within '" + std::string(filter) + "'") +
                        ". See fi_info, and transport_ofi_provider");
}

// Whether `wanted` names the provider. This is checked here too because libfabric reads FI_PROVIDER only once, and
// another library in this process may have initialised it earlier.
bool is_named(const std::string& provider, const std::string& wanted) {
    if (wanted.empty() || wanted.starts_with('^')) return true;
    return std::ranges::any_of(utils::split(wanted, ','), [&](const std::string& word) {
        return (';' + provider + ';').find(';' + word + ';') != std::string::npos;
    });
}

/// The index of the entry's device or interface among the allowed ones, where lower is better. Returns nothing if it is
/// not allowed.
std::optional<std::ptrdiff_t> preference_for(const fi_info& info, const network::Rail::Setup& setup) {
    if (!is_named(info.fabric_attr->prov_name, setup.host.parameter("provider").text)) return std::nullopt;
    const auto index_in = [](const auto& list, auto matches) {
        const auto found = std::ranges::find_if(list, matches);
        return found == list.end() ? std::nullopt : std::optional(found - list.begin());
    };
    const std::vector<std::string> devices = utils::split(setup.host.parameter("devices").text, ',');
    if (!devices.empty())
        return index_in(devices, [&](const std::string& one) { return one == info.domain_attr->name; });
    const std::optional<network::Address> ip = ip_of(info);
    if (!ip) return 0;
    return index_in(setup.interfaces, [&](const network::Interface& one) { return ip->contains(one.address); });
}

}  // namespace

std::optional<network::Address> ip_of(const fi_info& info) {
    const bool is_ip =
        info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN || info.addr_format == FI_SOCKADDR_IN6;
    return is_ip ? network::Address::of(static_cast<const sockaddr*>(info.src_addr)) : std::nullopt;
}

// libfabric lists the best provider first, and the first with an allowed domain wins. So an RDMA provider beats TCP,
// whichever of the allowed interfaces it uses. Rails take that provider's domains round-robin.
Handle<fi_info> choose_provider(const network::Rail::Setup& setup) {
    const Handle<fi_info> list = list_providers(setup.host);
    std::vector<const fi_info*> domains;
    std::set<std::string> taken;
    std::set<std::string> offered;
    for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
        const std::string provider = info->fabric_attr->prov_name;
        offered.insert(provider + " on " + info->domain_attr->name);
        const bool is_best = domains.empty() || provider == domains.front()->fabric_attr->prov_name;
        if (is_best && preference_for(*info, setup) && taken.insert(info->domain_attr->name).second)
            domains.push_back(info);
    }
    if (domains.empty()) {
        std::string text = setup.interfaces.empty()
                               ? setup.why_no_interface
                               : "transport_ofi_provider, transport_ofi_devices and the interfaces leave no domain";
        text += ". libfabric offers";
        for (const std::string& one : offered) text += (one == *offered.begin() ? " " : ", ") + one;
        throw mca::Declined(text);
    }
    std::ranges::stable_sort(domains, {}, [&](const fi_info* info) { return preference_for(*info, setup); });
    Handle<fi_info> chosen(::fi_dupinfo(domains[setup.index % domains.size()]));
    if (!chosen) throw std::bad_alloc();
    chosen->tx_attr->op_flags = 0;  // FI_DELIVERY_COMPLETE is supported, and only puts ask for it
    return chosen;
}

}  // namespace tenon::ofi
