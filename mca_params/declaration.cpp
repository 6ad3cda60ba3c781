#include "mca_params/declaration.hpp"

#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <tuple>

namespace tenon::params {
namespace {

constexpr std::array<std::string_view, 11> type_names = {
    "text", "boolean", "integer", "real", "size", "duration", "choice", "list", "path", "path list", "search path"};

std::string or_empty(const char* text) { return text == nullptr ? "" : text; }

template <class T>
T expect(std::optional<T> parsed, std::string_view what) {
    if (!parsed) throw std::invalid_argument(fmt::format("expected {}", what));
    return std::move(*parsed);
}

Value number_value(std::int64_t number) { return {.is_set = true, .integer = number, .text = std::to_string(number)}; }
Value text_value(std::string text) { return {.is_set = true, .text = std::move(text)}; }

std::string path_of(std::string_view text, std::string_view home) {
    return expect(expand_home(text, home), "a path without ~, because HOME is not set");
}

Value paths_value(std::string_view text, char separator, std::string_view home) {
    std::vector<std::string> paths = utils::split(text, separator);
    for (std::string& path : paths) path = path_of(path, home);
    return text_value(utils::join(paths, std::string(1, separator)));
}

Value choice_value(const Declaration& declaration, std::string_view text) {
    const std::string word = utils::lower_case(utils::trim(text));
    const auto& choices = declaration.choices;
    const auto found = std::ranges::find(choices, word, utils::lower_case);
    if (found == choices.end()) throw std::invalid_argument("expected " + declaration.range());
    return {.is_set = true, .integer = found - choices.begin(), .text = *found};
}

Value parse_type(const Declaration& declaration, std::string_view text, std::string_view home) {
    switch (declaration.type) {
        case TENON_PARAMETER_BOOLEAN: {
            const bool yes = expect(parse_boolean(text), "a boolean, such as true or false");
            return {.is_set = true, .integer = yes ? 1 : 0, .text = yes ? "true" : "false"};
        }
        case TENON_PARAMETER_INTEGER: return number_value(expect(parse_integer(text), "a 64-bit integer"));
        case TENON_PARAMETER_REAL: {
            const double real = expect(parse_real(text), "a number, such as 0.25");
            return {.is_set = true, .real = real, .text = fmt::format("{}", real)};
        }
        case TENON_PARAMETER_SIZE: return number_value(expect(parse_size(text), "a size, such as 4096, 64K or 1.5M"));
        case TENON_PARAMETER_DURATION: {
            const auto duration = expect(parse_duration(text), "a duration, such as 500ms, 30s or 2m");
            return {.is_set = true, .integer = duration.count(), .text = format_duration(duration)};
        }
        case TENON_PARAMETER_CHOICE: return choice_value(declaration, text);
        case TENON_PARAMETER_LIST: return text_value(utils::join(utils::split(text, ','), ","));
        case TENON_PARAMETER_PATH:
            if (text.empty() && declaration.default_value != "") throw std::invalid_argument("expected a path");
            return text_value(path_of(text, home));
        case TENON_PARAMETER_PATH_LIST: return paths_value(text, ',', home);
        case TENON_PARAMETER_SEARCH_PATH: return paths_value(text, ':', home);
        default: return text_value(std::string(text));
    }
}

bool is_below(const Value& a, const Value& b) { return std::tie(a.integer, a.real) < std::tie(b.integer, b.real); }

void check(const Declaration& declaration) {
    for (const std::string& name : declaration.all_names()) {
        if (!is_valid_name(name)) throw std::invalid_argument(utils::quote(name) + " is not a valid name");
    }
    if (declaration.type >= type_names.size()) throw std::invalid_argument("its type is not known to this release");
    if (declaration.type == TENON_PARAMETER_CHOICE && declaration.choices.empty()) {
        throw std::invalid_argument("it has no choices");
    }
    if (!declaration.variable.empty() && declaration.default_value) {
        throw std::invalid_argument("it shadows a variable, so it cannot have a default");
    }
    for (const std::string& bound : {declaration.minimum, declaration.maximum}) {
        if (!bound.empty()) parse_type(declaration, bound, "/");
    }
    if (declaration.default_value) std::ignore = declaration.parse(*declaration.default_value, "/");
}

}  // namespace

bool is_valid_name(std::string_view name) {
    return !name.empty() && name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

Declaration::Declaration(const tenon_parameter& declared, std::string_view prefix)
    : name(prefix.empty() ? or_empty(declared.name) : fmt::format("{}_{}", prefix, or_empty(declared.name))),
      owner(prefix),
      type(declared.type),
      uniform((declared.flags & TENON_PARAMETER_UNIFORM) != 0),
      tunable((declared.flags & TENON_PARAMETER_TUNABLE) != 0),
      minimum(or_empty(declared.minimum)),
      maximum(or_empty(declared.maximum)),
      choices(utils::split(or_empty(declared.choices), ',')),
      help(or_empty(declared.help)),
      synonyms(utils::split(or_empty(declared.synonyms), ',')),
      deprecated_names(utils::split(or_empty(declared.deprecated_names), ',')),
      variable(or_empty(declared.variable)) {
    if (declared.default_value != nullptr) default_value = declared.default_value;
    try {
        if (or_empty(declared.name).empty()) throw std::invalid_argument("it has no name");
        check(*this);
    } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(
            fmt::format("parameter {} is declared wrongly: {}", utils::quote(name), error.what()));
    }
}

Value Declaration::parse(std::string_view text, std::string_view home) const {
    if (!default_value && utils::trim(text).empty()) return {};
    Value value = parse_type(*this, text, home);
    if ((!minimum.empty() && is_below(value, parse_type(*this, minimum, home))) ||
        (!maximum.empty() && is_below(parse_type(*this, maximum, home), value))) {
        throw std::invalid_argument("it is out of range; expected " + range());
    }
    return value;
}

std::string_view Declaration::type_name() const { return type_names.at(type); }

std::string Declaration::range() const {
    if (choices.size() == 1) return choices.front();
    if (!choices.empty())
        return utils::join(std::span(choices).first(choices.size() - 1), ", ") + " or " + choices.back();
    if (!minimum.empty() && !maximum.empty()) return minimum + " to " + maximum;
    if (!minimum.empty()) return "at least " + minimum;
    return maximum.empty() ? "" : "at most " + maximum;
}

std::vector<std::string> Declaration::all_names() const {
    std::vector<std::string> names = {name};
    names.insert(names.end(), synonyms.begin(), synonyms.end());
    names.insert(names.end(), deprecated_names.begin(), deprecated_names.end());
    return names;
}

}  // namespace tenon::params
