#pragma once

#include "components/common/network/card_distance.hpp"
#include "components/common/network/library.hpp"
#include "components/common/network/limits.hpp"
#include "components/common/network/transport.hpp"
#include "utils/rdma_choice.hpp"

#include <algorithm>
#include <cerrno>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace tenon::network {

/// A transport on a network library that runs both over RDMA and over TCP. The host decides which of the two it opens
/// for (see RdmaChoice), so it never falls back from the one to the other by itself.
class LibraryTransport : public Transport {
public:
    /// What the user's choice of providers, devices or the like leaves to the library.
    struct Settings {
        bool names_rdma = false;   ///< something other than TCP is asked for by name, so it is tried without a card too
        std::string why_not_rdma;  ///< names the setting that allows only TCP, if there is one
        std::string why_not_tcp;   ///< names the setting that rules TCP out, if there is one
    };

    /// Gives the variables to set for the library. There are no cards if it opens for TCP.
    using Defaults = std::function<std::vector<Library::Default>(std::span<const Card>)>;

    /// For `query`: makes the offer to the host. Returns whether the transport should rank above plain TCP.
    static bool offer(mca::Host host, const Settings& settings) {
        utils::RdmaChoice* const choice = choice_of(host);
        if (choice == nullptr) return settings.names_rdma;
        choice->offer = {settings.why_not_rdma, settings.why_not_tcp};
        if (!settings.why_not_rdma.empty() || settings.names_rdma) return settings.names_rdma;

        // If a card works and this rank may not use it, `open` declines, so that the job tells the user.
        std::vector<std::string> passed_over;
        const bool is_usable = !allowed_cards(host, passed_over).empty();
        for (const std::string& line : passed_over) host.log_detail(line);
        const auto is_idle = [](const std::string& line) { return line.ends_with(not_active); };
        if (is_usable || !std::ranges::all_of(passed_over, is_idle)) return true;
        choice->offer->why_not_rdma = explain_no_card(passed_over);
        return false;
    }

    LibraryTransport(mca::Host host, tenon_transport_traits& traits, const char* file, const Settings& settings,
                     const Defaults& defaults)
        : LibraryTransport(host, traits, Opening(host, file, settings, defaults)) {}

private:
    /// How `list_cards` ends its line for a port without a link.
    static constexpr const char* not_active = " is not active";

    /// Lives while the rails are opened.
    class Opening {
    public:
        Opening(mca::Host host, const char* file, const Settings& settings, const Defaults& defaults)
            : is_for_rdma_(choice_of(host) != nullptr && choice_of(host)->opens_for_rdma),
              cards_(is_for_rdma_ ? nearest_cards(host, settings) : std::vector<Card>()),
              library_(file, defaults(cards_)) {
            // Over TCP a peer takes a socket on each link, and two while both sides connect at once.
            const auto links = static_cast<std::size_t>(host.parameter("transport_links").integer);
            make_room_for_files(links * (32 + (is_for_rdma_ ? 0 : 2 * static_cast<std::size_t>(host.job().ranks))));
        }

        // A library that cannot open a file often takes that for the lack of a device.
        [[nodiscard]] std::unique_ptr<Rail> open(Rail::Setup setup) const {
            setup.is_for_rdma = is_for_rdma_;
            setup.cards = cards_;
            try {
                return library_.open(setup);
            } catch (const std::runtime_error& error) {
                const std::string advice = advice_on(EMFILE);
                if (!are_files_scarce() || std::string(error.what()).find(advice) != std::string::npos) throw;
                throw mca::Declined(error.what() + advice);
            }
        }

    private:
        bool is_for_rdma_;
        std::vector<Card> cards_;
        Library library_;
    };

    LibraryTransport(mca::Host host, tenon_transport_traits& traits, const Opening& opening)
        : Transport(host, traits, [&](const Rail::Setup& setup) { return opening.open(setup); }) {}

    /// Null if there is no job, as under `tenon info`.
    static utils::RdmaChoice* choice_of(mca::Host host) {
        using Extension = utils::RdmaChoice::Extension;
        const tenon_table_header* found = nullptr;
        if (host.table()->job == nullptr ||
            host.table()->find_extension(host.table(), Extension::name, Extension::major, &found) != TENON_OK)
            return nullptr;
        return reinterpret_cast<const Extension*>(found)->choice;
    }

    // A card also serves a job on one node, which otherwise keeps to loopback.
    static std::vector<Card> allowed_cards(mca::Host host, std::vector<std::string>& passed_over) {
        const std::vector<Card> cards = list_cards(passed_over);
        if (cards.empty()) return {};
        const std::string include = host.parameter("transport_if_include").text;
        const std::vector<Interface> all = list_interfaces();
        const std::vector<Interface> allowed = choose_interfaces(
            all, include, host.parameter("transport_if_exclude").text, host.job().nodes > 1 || include.empty());
        std::vector<Card> chosen = choose_cards(cards, all, allowed, !include.empty());
        for (const Card& card : cards) {
            if (std::ranges::count(chosen, card.name, &Card::name) == 0)
                passed_over.push_back(card.name + " is on none of the allowed interfaces");
        }
        return chosen;
    }

    static std::string explain_no_card(const std::vector<std::string>& passed_over) {
        std::string reason = "the node has no usable RDMA card";
        for (const std::string& line : passed_over) reason.append("; ").append(line);
        return reason;
    }

    static std::vector<Card> nearest_cards(mca::Host host, const Settings& settings) {
        std::vector<std::string> passed_over;
        std::vector<Card> cards = allowed_cards(host, passed_over);
        if (cards.empty() && !settings.names_rdma) throw mca::Declined(explain_no_card(passed_over));
        CardDistance distance;
        prefer_nearest(cards, std::ref(distance), static_cast<std::size_t>(host.job().local_rank));
        return cards;
    }
};

}  // namespace tenon::network
