// Rules that pick a component by operation, size and shape: "allreduce bytes<=4K nodes>1: a; barrier ranks>64: b,c".
#pragma once

#include "framework/team/operation.hpp"
#include "mca_params/range.hpp"
#include "mca_params/setting.hpp"

#include <array>
#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::framework {

/// The properties of a call that a rule's conditions can test.
struct Situation {
    Operation operation;
    std::uint64_t bytes;
    const tenon_team_shape& shape;
    std::string_view transport;
};

struct Rule {
    using Range = params::Range;
    /// Bytes, ranks, nodes and ranks per node.
    using Ranges = std::array<Range, 4>;

    struct TransportCondition {
        std::string name;
        bool is_wanted;
    };

    [[nodiscard]] bool matches(const Situation& situation) const;
    [[nodiscard]] bool allows_transport(std::string_view name) const;

    /// For messages, such as "rule 'allreduce: a' (site.rules:4)".
    [[nodiscard]] std::string describe() const;

    std::string text;
    std::string origin;
    std::bitset<operation_count> operations = {};
    Ranges ranges = {};
    std::vector<TransportCondition> transports = {};
    std::vector<std::string> components = {};  ///< in order of preference
    params::Source source = {};
    bool is_added = false;  ///< with +=, so it gives way without a warning
};

inline constexpr std::size_t most_rules = 1000;

/// Rules end at a semicolon or a line's end, and # starts a comment. In a file, the line number is added to each rule's
/// origin. Throws SettingError.
std::vector<Rule> parse_rules(std::string_view text, const std::string& origin, bool is_file);

/// The first rule that matches, or null.
const Rule* find_rule(std::span<const Rule> rules, const Situation& situation);

/// Whether the last rule matches any call that no earlier rule matches.
bool is_last_reachable(std::span<const Rule> rules);

}  // namespace tenon::framework
