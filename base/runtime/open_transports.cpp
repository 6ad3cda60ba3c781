// The ranks agree on their transports in rounds. In each round, every rank opens transports in order of preference
// until one of them reaches all ranks, and the ranks then merge their results in a BootstrapAgreement. Another round
// follows if a transport failed on some rank, and not all ranks have tried the ones that replace it.
//
// A transport that runs both over RDMA and over TCP (see RdmaChoice) is a candidate twice, once in each mode. So a card
// that fails under one transport is tried under the next before any TCP, and all ranks end up in the same mode.
//
// A wrapper is a candidate too, so that the ranks learn whether all have it. It wraps every chosen transport after it.
#include "base/runtime/open_transports.hpp"

#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace tenon::base {
namespace {

using framework::Selection;
using framework::Transport;
using utils::StringList;

// A candidate's mode. That of an ordinary transport is empty.
constexpr const char* over_rdma = "RDMA";
constexpr const char* over_tcp = "TCP";
constexpr const char* as_wrapper = "wrapper";

// A candidate's state is one of these two words, or else the reason why it declined.
constexpr const char* is_open = "open";
constexpr const char* is_untried = "untried";

/// One way to open a transport, and what has come of it on a rank or on a range of ranks.
struct Candidate {
    std::string name;
    std::string mode;
    std::string state = is_untried;
    bool is_tried = false;  ///< on any of the ranks

    [[nodiscard]] bool is_declined() const { return state != is_open && state != is_untried; }
    [[nodiscard]] bool is_same_as(const Candidate& other) const { return name == other.name && mode == other.mode; }
};

using Candidates = std::vector<Candidate>;

StringList flattened(const Candidates& candidates) {
    StringList words;
    for (const Candidate& one : candidates)
        words.insert(words.end(), {one.name, one.mode, one.state, one.is_tried ? "+" : ""});
    return words;
}

Candidates candidates_in(const StringList& words) {
    Candidates candidates;
    for (std::size_t i = 0; i + 3 < words.size(); i += 4)
        candidates.push_back({words[i], words[i + 1], words[i + 2], !words[i + 3].empty()});
    return candidates;
}

std::string on_rank(int rank, const std::string& reason) {
    return rank != 0 ? fmt::format("on rank {}, {}", rank, reason) : reason;
}

// Keeps the lower range's order, and so in the end rank 0's. A candidate is open only if it is open on every rank.
void merge_states(StringList& lower, const StringList& higher, int first_of_higher) {
    Candidates merged = candidates_in(lower);
    const Candidates others = candidates_in(higher);
    for (Candidate& one : merged) {
        auto other = std::ranges::find_if(others, [&](const Candidate& any) { return any.is_same_as(one); });
        if (other == others.end()) {  // there, its `query` has declined before it offered any modes
            other = std::ranges::find_if(others,
                                         [&](const auto& any) { return any.name == one.name && any.is_declined(); });
        }
        const std::string state =
            other == others.end() ? on_rank(first_of_higher, "it is not installed") : other->state;
        if (!one.is_declined() && state != is_open) one.state = state;
        one.is_tried |= other != others.end() && other->is_tried;
    }
    lower = flattened(merged);
}

using Offers = std::map<std::string, utils::RdmaChoice::Offer>;

// This rank's candidates, best first. By priority, a library's TCP comes after all other transports, which is where it
// ranks on a node without a card. In the user's list it gives way only to the RDMA of the transports that directly
// follow.
Candidates list_candidates(const framework::Configuration& configuration, const Selection& selection,
                           const Offers& offers, int rank) {
    const auto state_for = [&](const std::string& reason) {
        return reason.empty() ? is_untried : on_rank(rank, reason);
    };
    Candidates candidates;
    Candidates postponed;
    const auto add_postponed = [&] { std::ranges::copy(std::exchange(postponed, {}), std::back_inserter(candidates)); };
    const framework::Filter filter = configuration.filter(selection.framework());
    for (const std::string& name : selection.ranked_with_wrappers()) {
        if (const auto offer = offers.find(name); offer != offers.end()) {
            candidates.push_back({name, over_rdma, state_for(offer->second.why_not_rdma)});
            postponed.push_back({name, over_tcp, state_for(offer->second.why_not_tcp)});
        } else {
            if (!postponed.empty() && filter.preference(postponed.front().name) < filter.preference(name))
                add_postponed();
            candidates.push_back(selection.willing(name).wraps() ? Candidate{name, as_wrapper, is_open}
                                                                 : Candidate{name, ""});
        }
    }
    add_postponed();
    for (const std::string& name : configuration.catalog().names(selection.framework())) {
        if (const auto reason = selection.reason_against(name); reason && filter.allows(name))
            candidates.push_back({name, "", on_rank(rank, *reason)});  // the other ranks should learn why
    }
    return candidates;
}

/// Opens transports on this rank, and remembers the outcomes. Network libraries are slow to load, so no transport is
/// opened after one that already reaches all ranks.
class Opener {
public:
    Opener(const Selection& selection, Candidates candidates, utils::RdmaChoice& rdma_choice, int rank, int nodes)
        : selection_(selection), own_(std::move(candidates)), rdma_choice_(rdma_choice), rank_(rank), nodes_(nodes) {}

    [[nodiscard]] const Candidates& own() const { return own_; }

    /// Opens the candidates in `order` that no rank has declined, as far as needed. Returns this rank's contribution.
    const Candidates& open(const Candidates& order) {
        for (const Candidate& one : order) {
            if (!one.is_declined() && try_to_open(one) && is_enough(one.name)) break;
        }
        return own_;
    }

    /// Returns the length of the prefix of `result` that the job needs. Returns nothing if some rank has yet to try a
    /// candidate in that prefix.
    [[nodiscard]] std::optional<std::size_t> settled_part(const Candidates& result) const {
        for (std::size_t i = 0; i < result.size(); ++i) {
            if (result[i].state == is_untried) return std::nullopt;
            if (result[i].state == is_open && is_enough(result[i].name)) return i + 1;
        }
        return result.size();
    }

    std::unique_ptr<Transport> take(const std::string& name) { return std::move(opened_.at(name)); }

private:
    bool try_to_open(const Candidate& wanted) {
        Candidate& one = *std::ranges::find_if(own_, [&](const Candidate& any) { return any.is_same_as(wanted); });
        if (one.state != is_untried) return one.state == is_open;
        // The transport may be open in its other mode, which another rank has declined.
        opened_.erase(one.name);
        for (Candidate& other : own_) {
            if (other.name == one.name && other.state == is_open) other.state = is_untried;
        }
        one.is_tried = true;
        rdma_choice_.opens_for_rdma = one.mode == over_rdma;
        try {
            opened_.emplace(one.name, std::make_unique<Transport>(selection_.willing(one.name)));
            one.state = is_open;
        } catch (const framework::Declined& declined) {
            one.state = on_rank(rank_, declined.what());
        }
        return one.state == is_open;
    }

    [[nodiscard]] bool is_enough(const std::string& name) const {
        if (selection_.willing(name).wraps()) return false;
        const Transport& transport = *opened_.at(name);
        return transport.declares(TENON_TRANSPORT_REACHES_ALL) &&
               (nodes_ == 1 || transport.declares(TENON_TRANSPORT_CROSSES_NODES));
    }

    const Selection& selection_;
    Candidates own_;
    utils::RdmaChoice& rdma_choice_;
    int rank_;
    int nodes_;
    std::map<std::string, std::unique_ptr<Transport>> opened_;
};

// Why a transport is not chosen, or nothing if it is merely not needed. A mode that no rank has tried is left out,
// unless it is the only kind of reason there is.
std::optional<std::string> reason_against(const Candidates& result, const std::string& name) {
    StringList tried;
    std::string last;
    bool is_declined = true;
    for (const Candidate& one : result) {
        if (one.name != name) continue;
        is_declined &= one.is_declined();
        last = one.state;
        if (one.is_declined() && one.is_tried && std::ranges::count(tried, one.state) == 0) tried.push_back(one.state);
    }
    if (!tried.empty()) return utils::join(tried, "; and over TCP, ");
    return is_declined ? std::optional(last) : std::nullopt;
}

// A rank tries RDMA only if it has a card, or has been told to, and ranks that ahead of what the job now uses.
void warn_of_unused_rdma(BootstrapAgreement& agreement, const Candidates& result, const Candidate& chosen) {
    if (chosen.mode == over_rdma) return;
    std::string causes;
    for (const Candidate& one : result) {
        if (one.mode == over_rdma && one.is_tried && one.is_declined())
            causes += fmt::format(" {}: {}.", one.name, one.state);
    }
    if (causes.empty()) return;
    agreement.warn(fmt::format("this job cannot use RDMA, and runs on the slower transport '{}'{}.{}", chosen.name,
                               chosen.mode.empty() ? "" : " over " + chosen.mode, causes));
}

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
    selection.choose_wrappers([&](framework::Component& wrapper) { transport.rcache().wrap(wrapper); });
    return selection;
}

// Collective. A wrapper that fails to open on any rank is taken off on all, since it may change what is sent.
void wrap_on_all_ranks(Transport& transport, framework::Component& wrapper, Selection& selection,
                       BootstrapAgreement& agreement) {
    const std::string& name = wrapper.name();
    StringList refusal;
    try {
        transport.wrap(wrapper);
    } catch (const framework::Declined& declined) {
        refusal = {on_rank(agreement.bootstrap().proc_info().rank, declined.what())};
    }
    const StringList first = agreement.agree(refusal, [](StringList& lower, const StringList& higher, int /*first*/) {
        if (lower.empty()) lower = higher;
    });
    if (first.empty()) return selection.choose(name);
    if (refusal.empty()) transport.unwrap();
    if (std::ranges::count(selection.chosen(), name) == 0) selection.decline(name, first.front());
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
                                                 BootstrapAgreement& agreement, utils::RdmaChoice& rdma_choice,
                                                 int nodes, std::vector<Selection>& selections) {
    Offers offers;
    Selection selection(configuration, framework::transport_framework(), "this job", [&](framework::Component& one) {
        rdma_choice.offer.reset();
        const int priority = framework::query_priority<tenon_transport_table>(one);
        if (rdma_choice.offer) offers.emplace(one.name(), *rdma_choice.offer);
        return priority;
    });
    const int rank = agreement.bootstrap().proc_info().rank;
    Opener opener(selection, list_candidates(configuration, selection, offers, rank), rdma_choice, rank, nodes);
    Candidates result = opener.own();
    std::optional<std::size_t> settled;
    while (!settled) {
        result = candidates_in(agreement.agree(flattened(opener.open(result)), merge_states));
        settled = opener.settled_part(result);
    }

    for (const Candidate& one : result) {
        if (const auto reason = reason_against(result, one.name)) selection.decline(one.name, *reason);
    }
    EndpointTable::Transports transports;
    const Candidate* last = nullptr;
    StringList wrappers;  // the nearest first
    for (const Candidate& one : std::span(result).first(*settled)) {
        if (one.is_declined()) continue;
        if (one.mode == as_wrapper) {
            wrappers.insert(wrappers.begin(), one.name);
            continue;
        }
        selection.choose(one.name);
        transports.push_back(opener.take(one.name));
        for (const std::string& name : wrappers)
            wrap_on_all_ranks(*transports.back(), *configuration.catalog().find(selection.framework(), name), selection,
                              agreement);
        last = &one;
    }
    if (last == nullptr) selection.fail();
    check_reach(transports, selection, nodes);
    warn_of_unused_rdma(agreement, result, *last);
    rdma_choice.opens_for_rdma = last->mode == over_rdma;
    selections.push_back(selection);
    agreement.attempt([&] {
        for (const auto& transport : transports) selections.push_back(select_rcache(configuration, *transport));
    });
    return transports;
}

}  // namespace tenon::base
