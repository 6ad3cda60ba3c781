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

// A ballot and a result are pairs of a name and a reason to decline, which is empty for a transport that is open.
std::optional<std::string> reason_in(const StringList& pairs, const std::string& name) {
    for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
        if (pairs[i] == name) return pairs[i + 1];
    }
    return std::nullopt;
}

StringList tally(const std::vector<StringList>& ballots) {
    StringList result = ballots.front();
    for (std::size_t i = 0; i + 1 < result.size(); i += 2) {
        for (std::size_t rank = 1; rank < ballots.size() && result[i + 1].empty(); ++rank) {
            const std::string reason = reason_in(ballots[rank], result[i]).value_or("it is not installed");
            if (!reason.empty()) result[i + 1] = fmt::format("on rank {}, {}", rank, reason);
        }
    }
    return result;
}

Selection give_rcache(const framework::Configuration& configuration, Transport& transport) {
    Selection selection(configuration, framework::rcache_framework(), "transport " + transport.component().name(),
                        framework::query_priority<tenon_rcache_table>);
    selection.choose_first([&](framework::Component& rcache) {
        transport.use_rcache(rcache);
        return true;
    });
    return selection;
}

void check_reach(const Peers::Transports& transports, const Selection& selection, int nodes) {
    const auto crosses_nodes = [](const auto& one) {
        return (one->traits().flags & TENON_TRANSPORT_CROSSES_NODES) != 0;
    };
    if (nodes == 1 || std::ranges::any_of(transports, crosses_nodes)) return;
    throw SettingError(
        fmt::format("the job spans {} nodes, and no transport reaches from one to another. Run it on one "
                    "node, or add a network transport to mca_component_path.\n{}",
                    nodes, selection.explain()));
}

}  // namespace

Peers::Transports open_agreed_transports(const framework::Configuration& configuration, Council& council, int nodes,
                                         std::vector<Selection>& selections) {
    Selection selection(configuration, framework::transport_framework(), "this job",
                        framework::query_priority<tenon_transport_table>);
    std::map<std::string, std::unique_ptr<Transport>> opened;
    StringList names = selection.ranked();
    for (const std::string& name : configuration.catalog().names(selection.framework())) {
        if (configuration.filter(selection.framework()).allows(name) && std::ranges::count(names, name) == 0) {
            names.push_back(name);  // it has declined, and the others should hear why
        }
    }
    StringList ballot;
    for (const std::string& name : names) {
        try {
            opened[name] = std::make_unique<Transport>(selection.willing(name));
            ballot.insert(ballot.end(), {name, ""});
        } catch (const framework::Declined& declined) {
            ballot.insert(ballot.end(), {name, declined.what()});
        }
    }

    const StringList result = council.vote(ballot, tally);
    Peers::Transports transports;
    for (std::size_t i = 0; i + 1 < result.size(); i += 2) {
        if (result[i + 1].empty()) {
            selection.choose(result[i]);
            transports.push_back(std::move(opened.at(result[i])));
        } else {
            selection.decline(result[i], result[i + 1]);
        }
    }
    if (transports.empty()) selection.fail();
    check_reach(transports, selection, nodes);
    selections.push_back(selection);
    council.attempt([&] {
        for (const auto& transport : transports) selections.push_back(give_rcache(configuration, *transport));
    });
    return transports;
}

}  // namespace tenon::base
