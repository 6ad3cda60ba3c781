// A parameter's declaration, and how it turns text into a value.
#pragma once

#include <tenon/mca/parameter.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

/// A parameter's parsed value. The members mean what those of tenon_value do.
struct Value {
    bool is_set = false;
    std::int64_t integer = 0;
    double real = 0;
    std::string text = {};

    [[nodiscard]] bool boolean() const { return integer != 0; }
    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(integer); }
    [[nodiscard]] std::chrono::nanoseconds duration() const { return std::chrono::nanoseconds(integer); }
};

/// A valid name has only lower-case letters, digits and underscores, and is not empty.
bool is_valid_name(std::string_view name);

/// A checked copy of a tenon_parameter.
struct Declaration {
    /// `prefix` is the owner's FRAMEWORK_COMPONENT, or empty for the runtime's own parameters.
    /// Throws std::invalid_argument if the declaration contradicts itself.
    Declaration(const tenon_parameter& declared, std::string_view prefix);

    /// Parses and range-checks a value. `home` replaces a leading ~ in paths. Throws std::invalid_argument, which says
    /// what was expected.
    [[nodiscard]] Value parse(std::string_view text, std::string_view home) const;

    [[nodiscard]] std::string_view type_name() const;

    /// The allowed values, for messages: "1 to 64", "auto, memfd or file", or an empty string.
    [[nodiscard]] std::string range() const;

    /// The name, its synonyms and its deprecated names.
    [[nodiscard]] std::vector<std::string> all_names() const;

    std::string name;
    std::string owner;
    std::uint32_t type;
    bool uniform;
    bool tunable;
    std::optional<std::string> default_value;
    std::string minimum;
    std::string maximum;
    std::vector<std::string> choices;
    std::string help;
    std::vector<std::string> synonyms;
    std::vector<std::string> deprecated_names;
    std::string variable;
};

}  // namespace tenon::params
