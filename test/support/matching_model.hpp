#pragma once

#include <tenon/status.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace tenon::test {

/// MPI's rules of matching, as two lists that are searched from the start.
struct MatchingModel {
    struct Entry {
        int team;
        int rank;
        int tag;
        int id;
    };

    static bool takes(const Entry& receive, const Entry& message) {
        return receive.team == message.team && (receive.rank == any_rank || receive.rank == message.rank) &&
               (receive.tag == any_tag || receive.tag == message.tag);
    }

    [[nodiscard]] std::optional<Entry> probe(const Entry& receive) const {
        const auto found = std::ranges::find_if(messages, [&](const Entry& one) { return takes(receive, one); });
        return found == messages.end() ? std::nullopt : std::optional(*found);
    }

    /// These return what the new entry has been matched with.
    std::optional<Entry> post(const Entry& receive) {
        const std::optional<Entry> message = probe(receive);
        if (!message) receives.push_back(receive);
        if (message) std::erase_if(messages, [&](const Entry& one) { return one.id == message->id; });
        return message;
    }
    std::optional<Entry> arrive(const Entry& message) {
        const auto found = std::ranges::find_if(receives, [&](const Entry& one) { return takes(one, message); });
        if (found == receives.end()) {
            messages.push_back(message);
            return std::nullopt;
        }
        const Entry receive = *found;
        receives.erase(found);
        return receive;
    }

    std::vector<Entry> receives;
    std::vector<Entry> messages;
};

}  // namespace tenon::test
