#include "base/team/pacer_combiner.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tenon::base {

PacerTree::PacerTree(const Group& group) : rank(group.rank()) {
    constexpr std::int64_t radix = 4;
    std::int64_t width = 1;
    for (; width < group.size() && rank % (width * radix) == 0; width *= radix) {
        const std::int64_t end = std::min<std::int64_t>(rank + width * radix, group.size());
        for (std::int64_t child = rank + width; child < end; child += width)
            children.push_back(static_cast<int>(child));
    }
    if (rank != 0) parent = static_cast<int>(rank - rank % (width * radix));
    ranks_in_subtree = static_cast<int>(std::min<std::int64_t>(width, group.size() - rank));
}

void Combiner::on_packet(int source, const ControlMessage& message) {
    using Type = ControlMessage::Type;
    if (tree_.children.empty()) {
        if (message.type != Type::stop_combining) pass_on_(message);
        return;
    }
    if (is_combining_ && (message.type == Type::submission || message.type == Type::notice) && combine(message)) return;
    stop_combining(message.type == Type::stop_combining ? source : tree_.rank);
    if (message.type == Type::stop_combining || message.type == Type::notice) return;
    // A rank that has left and awaits no answer is missing from every tensor that is still to be admitted. So those all
    // fail, and the coordinator need not hear of a second such rank.
    if (utils::Bytes body = message.body; message.type == Type::leaving &&
                                          utils::take<ControlMessage::Leaving>(body).awaits_answers == 0 &&
                                          std::exchange(has_passed_final_leaving_, true))
        return;
    pass_on_(message);
}

std::span<const ControlMessage::Submission> Combiner::held(TensorKey key) const {
    const auto found = partials_.find(key);
    if (found == partials_.end()) return {};
    return found->second.held;
}

// Takes a submission or a notice. Returns false if it has a fault, or does not fit the earlier ones.
bool Combiner::combine(const ControlMessage& message) {
    using Submission = ControlMessage::Submission;
    utils::Bytes body = message.body;
    const bool is_notice = message.type == ControlMessage::Type::notice;
    const Submission arrival =
        is_notice ? Submission{0, 0, 0, 0, utils::take<TensorDesc>(body)} : utils::take<Submission>(body);
    if (!body.empty()) return false;
    const auto [entry, is_first] = partials_.try_emplace(message.key, Partial{arrival.desc});
    Partial& partial = entry->second;
    if (arrival.desc.call().signature(0) != partial.desc.call().signature(0)) return false;
    if (is_first) pass_on_({ControlMessage::Type::notice, message.key, utils::bytes_of(arrival.desc)});
    if (is_notice) return true;

    Submission all = arrival;
    for (const Submission& one : partial.held) {
        if (one.first_rank == arrival.first_rank) return false;
        all.ranks += one.ranks;
        all.earliest = std::min(all.earliest, one.earliest);
        all.latest = std::max(all.latest, one.latest);
        all.desc.priority = std::min(all.desc.priority, one.desc.priority);
    }
    if (all.ranks < tree_.ranks_in_subtree) {
        partial.held.push_back(arrival);
        return true;
    }
    all.first_rank = tree_.rank;
    partials_.erase(entry);
    pass_on_({ControlMessage::Type::submission, message.key, utils::bytes_of(all)});
    return true;
}

// Tells all neighbours but `source`. The parent is told first, so it never takes what follows for a whole subtree's.
void Combiner::stop_combining(int source) {
    if (!std::exchange(is_combining_, false)) return;
    const ControlMessage stop{ControlMessage::Type::stop_combining};
    if (tree_.parent >= 0 && tree_.parent != source) control_.write(tree_.parent, stop);
    for (const int child : tree_.children) {
        if (child != source) control_.write(child, stop);
    }
    for (const auto& [key, partial] : std::exchange(partials_, {})) {
        for (const ControlMessage::Submission& one : partial.held)
            pass_on_({ControlMessage::Type::submission, key, utils::bytes_of(one)});
    }
}

}  // namespace tenon::base
