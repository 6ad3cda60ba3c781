// Parses the text of coll_rules and coll_rules_file. Each rule is OPERATIONS CONDITIONS: COMPONENTS.
#include "framework/filter.hpp"
#include "framework/team/rules.hpp"
#include "mca_params/values.hpp"
#include "utils/spelling.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace tenon::framework {
namespace {

using utils::quote;

constexpr std::string_view blanks = " \t\r,";
constexpr std::string_view comparisons = "<>=!";

[[noreturn]] void refuse(const std::string& why) { throw std::invalid_argument(why); }

std::string_view take_until(std::string_view& text, std::size_t end) {
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(taken.size());
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
    return taken;
}

std::string_view take_word(std::string_view& text) {
    return take_until(text, std::min(text.find_first_of(blanks), text.find_first_of(comparisons)));
}

/// Takes a value, including a unit that follows after a space, as in "4 KiB".
std::string take_value(std::string_view& text) {
    std::string value(take_word(text));
    std::string_view ahead = text;
    const std::string_view unit = take_word(ahead);
    if (unit.ends_with('b') && params::parse_size(value + std::string(unit))) value += take_word(text);
    return value;
}

void add_condition(Rule& rule, std::string_view key, std::string_view comparison, std::string_view value) {
    static const std::vector<std::string> keys = {"bytes", "ranks", "nodes", "ranks_per_node", "transport"};
    const auto index = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
    if (index == keys.size()) {
        refuse(fmt::format("a condition is on {}, and not on {}.{}", utils::join(keys, ", "), quote(key),
                           utils::suggestion(key, keys)));
    }
    if (value.empty()) refuse(fmt::format("a value must follow {}{}", key, comparison));
    if (key == "transport") {
        if (comparison != "=" && comparison != "==" && comparison != "!=") refuse("a transport takes = or !=");
        rule.transports.push_back({std::string(value), comparison != "!="});
        return;
    }
    rule.ranges.at(index) = rule.ranges.at(index).within(params::parse_range(comparison, value, key == "bytes"));
}

void parse_into(Rule& rule) {
    const std::string lower = utils::lower_case(rule.text);
    const std::size_t colon = lower.find(':');
    if (colon == std::string::npos) refuse("a colon and a component must follow the operations and conditions");
    const Filter components(std::string_view(lower).substr(colon + 1));
    if (components.allows_others()) refuse("the components to use must follow the colon");
    rule.components = components.preferred();

    std::string_view rest = std::string_view(lower).substr(0, colon);
    for (take_until(rest, 0); !rest.empty();) {
        const std::string_view word = take_word(rest);
        if (const std::string_view sign = take_until(rest, rest.find_first_not_of(comparisons)); !sign.empty()) {
            add_condition(rule, word, sign, take_value(rest));
        } else if (word == "scan") {
            rule.operations.set(TENON_COLL_INCLUSIVE_SCAN).set(TENON_COLL_EXCLUSIVE_SCAN);
        } else if (word != "*") {
            rule.operations.set(operation_named(word));
        }
    }
    if (rule.operations.none()) rule.operations.set().reset(barrier_operation);
    if (!rule.operations.test(barrier_operation)) return;
    if (rule.operations.count() > 1) refuse("barriers have components of their own, so they need a rule of their own");
    if (lower.substr(0, colon).find("bytes") != std::string::npos) refuse("a barrier has no bytes");
}

}  // namespace

Operation operation_named(std::string_view name) {
    const std::vector<std::string> names(operation_names.begin(), operation_names.end());
    std::string spelt = utils::lower_case(name);
    std::ranges::replace(spelt, '-', '_');
    const auto found = std::ranges::find(names, spelt);
    if (found != names.end()) return static_cast<Operation>(found - names.begin());
    const std::string hint = utils::suggestion(spelt, names);
    refuse(fmt::format("there is no operation {}.{}", quote(name),
                       hint.empty() ? fmt::format(" There are {}", utils::join(names, ", ")) : hint));
}

std::vector<Rule> parse_rules(std::string_view text, const std::string& origin, bool is_file) {
    std::vector<Rule> rules;
    for (int line = 1; !text.empty(); ++line) {
        const std::string_view whole = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), whole.size() + 1));
        for (std::string& piece : utils::split(whole.substr(0, whole.find('#')), ';')) {
            Rule& rule =
                rules.emplace_back(Rule{std::move(piece), is_file ? fmt::format("{}:{}", origin, line) : origin});
            try {
                if (rules.size() > most_rules) refuse(fmt::format("there may be at most {} rules", most_rules));
                parse_into(rule);
            } catch (const std::invalid_argument& error) {
                throw SettingError(fmt::format("bad {}: {}", rule.describe(), error.what()));
            }
        }
    }
    return rules;
}

}  // namespace tenon::framework
