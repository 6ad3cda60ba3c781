// The ranks agree on their transports in rounds. In each round, every rank opens transports in order of preference
// until one of them reaches all ranks, and the ranks then merge their results in a BootstrapAgreement. Another round
// follows if a transport failed on some rank, and not all ranks have tried the ones that replace it.
#include "base/runtime/open_transports.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

namespace tenon::base {
namespace {

using framework::Selection;
using framework::Transport;
using utils::StringList;

// A rank's contribution and the merged result are both flat lists of pairs: a transport's name, then its state. The
// state is one of these two words, or else the reason why the transport declined.
constexpr const char* is_open = "open";
constexpr const char* is_untried = "untried";

std::optional<std::string> state_in(const StringList& pairs, const std::string& name) {
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
        if (pairs[i] == name) return pairs[i + 1];
    }
    return std::nullopt;
}

bool is_declined(const std::string& state) { return state != is_open && state != is_untried; }

std::string on_rank(int rank, const std::string& state) {
    return rank != 0 && is_declined(state) ? fmt::format("on rank {}, {}", rank, state) : state;
}

// Keeps the lower range's order, and so in the end rank 0's. A transport is open only if it is open on every rank.
void merge_states(StringList& lower, const StringList& higher, int first_of_higher) {
    for (std::size_t i = 0; i + 1 < lower.size(); i += 2) {
        const std::string state = state_in(higher, lower[i]).value_or(on_rank(first_of_higher, "it is not installed"));
        if (!is_declined(lower[i + 1]) && state != is_open) lower[i + 1] = state;
    }
}

/// Opens transports on this rank, and remembers the outcomes. Network libraries are slow to load, so no transport is
/// opened after one that already reaches all ranks.
class Opener {
public:
    Opener(const Selection& selection, StringList names, int rank, int nodes)
        : selection_(selection), names_(std::move(names)), rank_(rank), nodes_(nodes) {}

    /// Opens the transports in `order` that no rank has declined, as far as needed. Returns this rank's contribution.
    StringList open(const StringList& order) {
        for (std::size_t i = 0; i + 1 < order.size(); i += 2) {
            if (!is_declined(order[i + 1]) && try_to_open(order[i]) && is_enough(order[i])) break;
        }
        return contribution();
    }

    [[nodiscard]] StringList contribution() const {
        StringList pairs;
        for (const std::string& name : names_) {
            const std::string untried = selection_.reason_against(name).value_or(is_untried);
            const std::string state = opened_.contains(name)     ? is_open
                                      : failures_.contains(name) ? failures_.at(name)
                                                                 : untried;
            pairs.insert(pairs.end(), {name, on_rank(rank_, state)});
        }
        return pairs;
    }

    /// Returns the length of the prefix of `result` that the job needs. Returns nothing if some rank has yet to try a
    /// transport in that prefix.
    [[nodiscard]] std::optional<std::size_t> settled_part(const StringList& result) const {
        for (std::size_t i = 0; i + 1 < result.size(); i += 2) {
            if (result[i + 1] == is_untried) return std::nullopt;
            if (result[i + 1] == is_open && is_enough(result[i])) return i + 2;
        }
        return result.size();
    }

    std::unique_ptr<Transport> take(const std::string& name) { return std::move(opened_.at(name)); }

private:
    bool try_to_open(const std::string& name) {
        try {
            if (!opened_.contains(name) && !failures_.contains(name))
                opened_.emplace(name, std::make_unique<Transport>(selection_.willing(name)));
        } catch (const framework::Declined& declined) {
            failures_.emplace(name, declined.what());
        }
        return opened_.contains(name);
    }

    [[nodiscard]] bool is_enough(const std::string& name) const {
        const Transport& transport = *opened_.at(name);
        return transport.declares(TENON_TRANSPORT_REACHES_ALL) &&
               (nodes_ == 1 || transport.declares(TENON_TRANSPORT_CROSSES_NODES));
    }

    const Selection& selection_;
    StringList names_;
    int rank_;
    int nodes_;
    std::map<std::string, std::unique_ptr<Transport>> opened_;
    std::map<std::string, std::string> failures_;
};

// Chooses the transport's registration cache. If registration costs the transport nothing and the user has named no
// rcache, the components that keep registrations are skipped.
Selection select_rcache(const framework::Configuration& configuration, Transport& transport) {
    const std::string own_list = transport.component().host().owner() + "_rcache";
    Selection selection(configuration, framework::rcache_framework(), "transport " + transport.component().name(),
                        framework::query_priority<tenon_rcache_table>,
                        configuration.parameters()[own_list].text.empty() ? "" : own_list);
    const bool needs_none = !selection.is_listed() &&
                            (transport.declares(TENON_TRANSPORT_FREE_REGISTRATION) || !transport.reaches_memory());
    const std::vector<std::string> ranked = selection.ranked();
    selection.choose_first([&](framework::Component& rcache) {
        if (needs_none && rcache.table().has("invalidate") && rcache.name() != ranked.back())
            throw framework::Declined("it keeps registrations, and this transport's cost nothing");
        transport.use_rcache(rcache);
        return true;
    });
    return selection;
}

void check_reach(const EndpointTable::Transports& transports, const Selection& selection, int nodes) {
    const auto crosses_nodes = [](const auto& one) { return one->declares(TENON_TRANSPORT_CROSSES_NODES); };
    if (nodes == 1 || std::ranges::any_of(transports, crosses_nodes)) return;
    throw SettingError(
        fmt::format("the job spans {} nodes, and no transport reaches from one to another. Allow or install "
                    "a network transport, or run it on one node.\n{}",
                    nodes, selection.explain()));
}

}  // namespace

EndpointTable::Transports open_agreed_transports(const framework::Configuration& configuration,
                                                 BootstrapAgreement& agreement, int nodes,
                                                 std::vector<Selection>& selections) {
    Selection selection(configuration, framework::transport_framework(), "this job",
                        framework::query_priority<tenon_transport_table>);
    StringList names = selection.ranked();
    for (const std::string& name : configuration.catalog().names(selection.framework())) {
        if (configuration.filter(selection.framework()).allows(name) && std::ranges::count(names, name) == 0) {
            names.push_back(name);  // it declined on this rank, and the other ranks should learn why
        }
    }
    Opener opener(selection, std::move(names), agreement.bootstrap().proc_info().rank, nodes);
    StringList result = opener.contribution();
    std::optional<std::size_t> settled;
    while (!settled) {
        result = agreement.agree(opener.open(result), merge_states);
        settled = opener.settled_part(result);
    }

    EndpointTable::Transports transports;
    for (std::size_t i = 0; i + 1 < result.size(); i += 2) {
        if (is_declined(result[i + 1])) {
            selection.decline(result[i], result[i + 1]);
        } else if (i < *settled) {
            selection.choose(result[i]);
            transports.push_back(opener.take(result[i]));
        }
    }
    if (transports.empty()) selection.fail();
    check_reach(transports, selection, nodes);
    selections.push_back(selection);
    agreement.attempt([&] {
        for (const auto& transport : transports) selections.push_back(select_rcache(configuration, *transport));
    });
    return transports;
}

}  // namespace tenon::base
