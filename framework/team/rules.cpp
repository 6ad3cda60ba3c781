#include "framework/team/rules.hpp"

#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tenon::framework {
namespace {

Rule::Ranges ranges_for(const Rule& rule, Operation operation) {
    Rule::Ranges ranges = rule.ranges;
    if (!has_size(operation)) ranges.front() = {};
    return ranges;
}

/// Whether some point of `box` lies in none of `covers`. A box has one range for each of a rule's numeric conditions.
/// `budget` bounds the search: when it runs out, the answer is true.
bool has_uncovered_point(Rule::Ranges box, std::span<const Rule::Ranges> covers, int& budget) {
    const auto intersects = [&](const Rule::Ranges& cover) {
        return std::ranges::equal(box, cover, [](Rule::Range a, Rule::Range b) { return !a.within(b).is_empty(); });
    };
    if (!intersects(box)) return false;
    const auto cover = std::ranges::find_if(covers, intersects);
    if (cover == covers.end() || --budget < 0) return true;
    const auto is_uncovered_with = [&](std::size_t axis, Rule::Range range) {
        Rule::Ranges piece = box;
        piece.at(axis) = range;
        return has_uncovered_point(piece, {cover + 1, covers.end()}, budget);
    };
    for (std::size_t axis = 0; axis < box.size(); ++axis) {
        Rule::Range& own = box.at(axis);
        const Rule::Range theirs = cover->at(axis);
        if (own.least < theirs.least && is_uncovered_with(axis, {own.least, theirs.least - 1})) return true;
        if (own.most > theirs.most && is_uncovered_with(axis, {theirs.most + 1, own.most})) return true;
        own = own.within(theirs);
    }
    return false;
}

}  // namespace

bool Rule::matches(const Situation& situation) const {
    const tenon_team_shape& shape = situation.shape;
    const std::array values = {std::max<std::uint64_t>(situation.bytes, 1), static_cast<std::uint64_t>(shape.ranks),
                               static_cast<std::uint64_t>(shape.nodes),
                               static_cast<std::uint64_t>(shape.ranks_per_node)};
    return operations.test(situation.operation) && allows_transport(situation.transport) &&
           std::ranges::equal(ranges_for(*this, situation.operation), values, &Range::contains);
}

bool Rule::allows_transport(std::string_view name) const {
    return std::ranges::all_of(transports, [&](const auto& one) { return (one.name == name) == one.is_wanted; });
}

std::string Rule::describe() const { return fmt::format("rule {} ({})", utils::quote(text), origin); }

const Rule* find_rule(std::span<const Rule> rules, const Situation& situation) {
    const auto found = std::ranges::find_if(rules, [&](const Rule& rule) { return rule.matches(situation); });
    return found == rules.end() ? nullptr : &*found;
}

bool is_last_reachable(std::span<const Rule> rules) {
    const Rule& last = rules.back();
    std::set<std::string> transports = {""};  // "" stands for every transport that no rule names
    for (const Rule& rule : rules) {
        for (const Rule::TransportCondition& condition : rule.transports) transports.insert(condition.name);
    }
    int budget = 1000;
    for (Operation operation = 0; operation < operation_count; ++operation) {
        for (const std::string& transport : transports) {
            const auto applies = [&](const Rule& rule) {
                return rule.operations.test(operation) && rule.allows_transport(transport);
            };
            if (!applies(last)) continue;
            std::vector<Rule::Ranges> covers;
            for (const Rule& rule : rules.first(rules.size() - 1)) {
                if (applies(rule)) covers.push_back(ranges_for(rule, operation));
            }
            --budget;
            if (budget < 0 || has_uncovered_point(ranges_for(last, operation), covers, budget)) return true;
        }
    }
    return false;
}

}  // namespace tenon::framework
