#include "components/transport/ofi/provider.hpp"

#include "components/transport/ofi/provider_names.hpp"
#include "utils/words.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tenon::ofi {
namespace {

// For a program that asks for a version below 1.18, EFA emulates RDMA on its older cards.
std::uint32_t interface_version() { return std::min<std::uint32_t>(::fi_version(), FI_VERSION(1, 18)); }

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
            ::fi_getinfo(interface_version(), nullptr, nullptr, 0, hints_for(reach, wants_atomics).get(), &list);
        if (result == 0) return Handle<fi_info>(list);
        if (result != -FI_ENODATA) check("fi_getinfo", result);
    }
    const char* const filter = std::getenv("FI_PROVIDER");
    throw mca::Declined(std::string("libfabric has no provider of reliable messages and RMA") +
                        (wants_atomics ? " with atomics" : "") +
                        (filter == nullptr ? "" : " within '" + std::string(filter) + "'") +
                        ". See fi_info, and transport_ofi_provider");
}

bool has_layer(const std::string& provider, const std::string& layers) {
    return (';' + provider + ';').find(';' + layers + ';') != std::string::npos;
}

/// Decides which of libfabric's entries a rail may use, and in which order.
class Preferences {
public:
    // The provider is checked here too because libfabric reads FI_PROVIDER only once, and another library in this
    // process may have initialised it earlier.
    explicit Preferences(const network::Rail::Setup& setup)
        : setup_(setup), devices_(utils::split(setup.host.parameter("devices").text, ',')) {
        const char* const variable = std::getenv("FI_PROVIDER");
        if (variable != nullptr && *variable != '^') providers_ = utils::split(variable, ',');
    }

    [[nodiscard]] bool allows_provider(const fi_info& info) const {
        const std::string provider = info.fabric_attr->prov_name;
        const auto is_layer = [&](const std::string& word) { return has_layer(provider, word); };
        if (!providers_.empty() && std::ranges::none_of(providers_, is_layer)) return false;
        // This fabric of EFA sends no more than a packet at a time, and lets only known peers access memory.
        if (std::string_view(info.fabric_attr->name) == "efa-direct") return false;
        const bool is_udp = core_of(provider) == "udp";
        if (!setup_.is_for_rdma) return is_tcp(provider) || is_udp;
        if (is_tcp(provider)) return false;
        // Tenon's own transport on UCX is tried next, and is faster than datagrams or than UCX beneath libfabric.
        const bool is_detour = has_layer(provider, "ofi_rxd") || core_of(provider) == "ucx";
        return is_named(provider) || (!is_udp && !is_detour);
    }

    /// Lower is better. Returns nothing if the entry's device or interface is not allowed.
    [[nodiscard]] std::optional<std::size_t> rank_of_domain(const fi_info& info) const {
        const std::string domain = info.domain_attr->name;
        const std::optional<network::Address> ip = ip_of(info);
        const auto has_ip = [&](const network::Interface& one) { return ip->contains(one.address); };
        const std::optional<std::size_t> on_card = index_in(setup_.cards, [&](const network::Card& card) {
            if (ip) return card.interface && has_ip(*card.interface) && is_domain_of(domain, card);
            // Verbs also lists each card under its InfiniBand address, which only a card without an interface needs.
            return is_domain_of(domain, card) && (info.addr_format != FI_SOCKADDR_IB || !card.interface);
        });
        const std::optional<std::size_t> on_interface = ip ? index_in(setup_.interfaces, has_ip) : std::nullopt;

        if (!devices_.empty()) {
            const auto named = index_in(devices_, [&](const std::string& one) { return one == domain; });
            if (!named) return std::nullopt;
            return *named * 4 + (on_card || on_interface ? 0 : ip ? 1 : 2);
        }
        // With a shared queue of receives, verbs lists each card a second time, which would take the next card's link.
        if (domain.ends_with("-xrc")) return std::nullopt;
        if (on_card || !setup_.is_for_rdma) return on_card ? on_card : on_interface;
        const std::string provider = info.fabric_attr->prov_name;
        if (ip) return core_of(provider) == "udp" ? on_interface : std::nullopt;
        if (info.addr_format == FI_SOCKADDR_IB) return std::nullopt;
        // Other providers' domains are not named after a card. Of those, Omni-Path's exist only where its cards do.
        const bool is_omni_path = core_of(provider) == "psm2" || core_of(provider) == "opx";
        const bool is_wanted = is_named(provider) || (is_omni_path && !setup_.cards.empty());
        return is_wanted ? std::optional(setup_.cards.size()) : std::nullopt;
    }

private:
    template <class List, class Predicate>
    static std::optional<std::size_t> index_in(const List& list, Predicate matches) {
        const auto found = std::ranges::find_if(list, matches);
        return found == list.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - list.begin()));
    }

    /// As mlx5_0 and rdmap0s6-rdm are.
    static bool is_domain_of(const std::string& domain, const network::Card& card) {
        return domain == card.name || domain.starts_with(card.name + '-');
    }

    [[nodiscard]] bool is_named(const std::string& provider) const {
        // "verbs" asks for the card, and not for datagrams on it.
        if (provider == "verbs;ofi_rxd")
            return std::ranges::any_of(providers_, [](const std::string& word) { return has_layer(word, "ofi_rxd"); });
        return std::ranges::any_of(providers_,
                                   [&](const std::string& word) { return core_of(word) == core_of(provider); });
    }

    const network::Rail::Setup& setup_;
    std::vector<std::string> devices_;
    std::vector<std::string> providers_;
};

/// Rails take a provider's domains round-robin. A domain is listed once for each of its addresses, and the best counts.
Handle<fi_info> domain_for_rail(const std::multimap<std::size_t, const fi_info*>& entries, std::size_t rail) {
    std::vector<const fi_info*> domains;
    std::set<std::string> taken;
    for (const auto& [rank, info] : entries) {
        if (taken.insert(info->domain_attr->name).second) domains.push_back(info);
    }
    Handle<fi_info> chosen(::fi_dupinfo(domains[rail % domains.size()]));
    if (!chosen) throw std::bad_alloc();
    chosen->tx_attr->op_flags = 0;  // FI_DELIVERY_COMPLETE is supported, and only puts ask for it
    // With FI_LOCAL_COMM, EFA adds its own shared memory, and then has no descriptor to sleep on.
    if (core_of(chosen->fabric_attr->prov_name) == "efa")
        chosen->caps = (chosen->caps & ~FI_LOCAL_COMM) | FI_REMOTE_COMM;
    return chosen;
}

}  // namespace

std::optional<network::Address> ip_of(const fi_info& info) {
    const bool is_ip =
        info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN || info.addr_format == FI_SOCKADDR_IN6;
    return is_ip ? network::Address::of(static_cast<const sockaddr*>(info.src_addr)) : std::nullopt;
}

// libfabric lists the best provider first, but for psm3: that runs on any verbs card, and is listed before verbs.
std::vector<Handle<fi_info>> choose_providers(const network::Rail::Setup& setup) {
    const Handle<fi_info> list = list_providers(setup.host);
    const Preferences preferences(setup);
    std::vector<std::string> order;
    std::map<std::string, std::multimap<std::size_t, const fi_info*>> entries;
    std::set<std::string> offered;
    for (const fi_info* info = list.get(); info != nullptr; info = info->next) {
        const std::string provider = info->fabric_attr->prov_name;
        if (!setup.is_for_rdma || !is_tcp(provider)) offered.insert(provider + " on " + info->domain_attr->name);
        const auto rank = preferences.allows_provider(*info) ? preferences.rank_of_domain(*info) : std::nullopt;
        if (!rank) continue;
        if (!entries.contains(provider)) order.push_back(provider);
        entries[provider].emplace(*rank, info);
    }
    if (order.empty()) {
        std::string text = "transport_ofi_provider, transport_ofi_devices and the interfaces leave no domain";
        if (!setup.cards.empty()) {
            text = "no provider that is allowed serves " + setup.cards.front().name;
        } else if (setup.interfaces.empty()) {
            text = setup.why_no_interface;
        }
        text += offered.empty() ? ". libfabric offers only TCP" : ". libfabric offers";
        for (const std::string& one : offered) text += (one == *offered.begin() ? " " : ", ") + one;
        throw mca::Declined(text);
    }
    std::ranges::stable_partition(order, [](const std::string& provider) { return core_of(provider) != "psm3"; });
    std::vector<Handle<fi_info>> chosen;
    chosen.reserve(order.size());
    for (const std::string& provider : order) chosen.push_back(domain_for_rail(entries.at(provider), setup.index));
    return chosen;
}

}  // namespace tenon::ofi
