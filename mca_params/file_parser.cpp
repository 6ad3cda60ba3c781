#include "mca_params/file_parser.hpp"

#include "mca_params/text_file.hpp"
#include "mca_params/values.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>

namespace tenon::params {
namespace {

constexpr std::size_t longest_condition = 4096;

bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\f' || letter == '\v'; }

bool is_name_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
           letter == '_' || letter == '-' || letter == '.';
}

/// The position of the ] that closes the [ at the start of `line`, or npos.
std::size_t end_of_header(std::string_view line) {
    int depth = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at] == '[') ++depth;
        if (line[at] == ']' && --depth == 0) return at;
        if (line[at] == '\\') ++at;
    }
    return std::string_view::npos;
}

class Parser {
public:
    Parser(std::string_view text, Source source, std::string_view file) : rest_(text), source_(source), file_(file) {}

    Settings parse() && {
        for (skip_gap(); !rest_.empty(); skip_gap()) {
            const std::string_view start = rest_;
            const std::pair before(settings_.values.size(), settings_.forwards.size());
            if (!at_line_end() && !parse_line()) {
                // Drop all of the line's settings: part of a line may mean something else than the whole.
                settings_.values.resize(before.first);
                settings_.forwards.resize(before.second);
                rest_.remove_prefix(line_length(rest_));
                const std::string_view line = utils::trim(start.substr(0, line_length(start)));
                settings_.problems.push_back(
                    fmt::format("cannot read {} ({}). Write NAME = VALUE.", utils::quote(line), where()));
            }
            if (accept("\n")) ++line_;
        }
        return std::move(settings_);
    }

private:
    static std::size_t line_length(std::string_view text) { return std::min(text.find('\n'), text.size()); }

    [[nodiscard]] std::string where() const { return fmt::format("{}:{}", file_, line_); }
    [[nodiscard]] bool at_line_end() const { return rest_.empty() || rest_.front() == '\n'; }
    [[nodiscard]] bool at_word_end() const { return at_line_end() || is_blank(rest_.front()); }

    [[nodiscard]] bool at_word(std::string_view word) const {
        return rest_.starts_with(word) &&
               (rest_.size() == word.size() || is_blank(rest_[word.size()]) || rest_[word.size()] == '\n');
    }
    [[nodiscard]] bool at_option() const { return at_word("--mca") || at_word("-mca") || at_word("-x"); }

    /// On a line from a shell script, another assignment may follow a value.
    [[nodiscard]] bool at_next_assignment() const {
        if (!is_from_script_) return false;
        const auto* const name_end = std::ranges::find_if_not(rest_, is_name_letter);
        return at_word("export") || (name_end != rest_.begin() && name_end != rest_.end() && *name_end == '=');
    }

    bool accept(std::string_view text) {
        if (!rest_.starts_with(text)) return false;
        rest_.remove_prefix(text.size());
        return true;
    }

    bool accept_word(std::string_view word) {
        if (!at_word(word)) return false;
        accept(word);
        skip_gap();
        return true;
    }

    std::string_view take(std::size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    template <class Predicate>
    std::string_view take_while(Predicate holds) {
        return take(static_cast<std::size_t>(std::ranges::find_if_not(rest_, holds) - rest_.begin()));
    }

    std::string_view take_word() {
        return take_while([](char letter) { return !is_blank(letter) && letter != '\n'; });
    }

    /// Skips blanks and comments, up to the end of the line. Call it only where a word may start, since a comment mark
    /// inside a word is text.
    void skip_gap() {
        for (take_while(is_blank); rest_.starts_with("/*"); take_while(is_blank)) {
            const std::size_t end = rest_.find("*/", 2);
            if (end == std::string_view::npos) {
                throw SettingError(fmt::format("the comment that opens at {} is never closed. Add */", where()));
            }
            line_ += static_cast<std::size_t>(std::ranges::count(take(end + 2), '\n'));
        }
        if (rest_.starts_with('#') || rest_.starts_with("//")) take(line_length(rest_));
    }

    /// Moves to the next word, also past the backslash that continues a pasted command line. Returns false at the end
    /// of the line.
    bool next_word() {
        skip_gap();
        accept_word("\\");
        return !at_line_end();
    }

    std::optional<std::string> take_quoted() {
        for (const auto& [open, close] : quote_pairs) {
            if (!accept(open)) continue;
            const std::size_t end = rest_.substr(0, line_length(rest_)).find(close);
            if (end == std::string_view::npos) {
                throw SettingError(fmt::format("the quote that opens at {} is never closed on its line", where()));
            }
            std::string value(take(end));
            accept(close);
            return value;
        }
        return std::nullopt;
    }

    std::string take_one_word_value() {
        std::optional<std::string> quoted = take_quoted();
        return quoted ? std::move(*quoted) : std::string(take_word());
    }

    /// Takes a value, which ends at a comment, the end of the line, or a shell script's next assignment.
    std::string take_value() {
        if (at_word_end()) {
            take_while(is_blank);
            const bool is_path = rest_.starts_with("//") && !at_word("//");
            if (!is_path && (!next_word() || at_next_assignment())) return {};
        }
        if (std::optional<std::string> quoted = take_quoted()) {
            if (is_from_script_) accept(";");
            if (next_word() && !at_next_assignment()) {
                throw SettingError(fmt::format("text follows the closing quote at {}. Quote the whole value", where()));
            }
            return std::move(*quoted);
        }
        std::string value(take_word());
        for (;;) {
            const std::string_view blanks = take_while(is_blank);
            if (!next_word() || at_next_assignment()) break;
            value.append(blanks).append(take_word());
        }
        if (is_from_script_ && value.ends_with(';')) value.pop_back();
        return value;
    }

    void add(std::string_view name, std::string value, std::string place, bool adds = false) {
        if (name.starts_with(variable_prefix) && name != variable_prefix) name.remove_prefix(variable_prefix.size());
        if (!section_) return;
        if (const std::string why = section_->empty() ? "" : why_not_in_section(name, has_transport_); !why.empty()) {
            settings_.problems.push_back(fmt::format("{} ({}) is left out: {}.", name, place, why));
            return;
        }
        settings_.values.push_back(
            {std::string(name), std::move(value), {source_, std::move(place)}, adds, *section_, section_->empty()});
    }

    /// A line such as [general], [== notes ==] or a shell's [ $A = b ] is no header. It neither begins nor ends a
    /// section.
    bool parse_header() {
        const std::string_view line = rest_.substr(0, line_length(rest_));
        const std::size_t end = end_of_header(line);
        const std::string_view text = utils::trim(line.substr(0, end).substr(1));
        const bool is_for_all = utils::lower_case(text) == "all";
        const bool has_test =
            text.find_first_of("<>=") != std::string_view::npos && is_name_letter(text.front()) && text.front() != '-';
        if (!is_for_all && !has_test) return false;
        const std::string place = where();
        try {
            if (end == std::string_view::npos) throw std::invalid_argument("a ] must end it");
            if (text.size() > longest_condition)
                throw std::invalid_argument(fmt::format("a header has at most {} bytes", longest_condition));
            section_ = is_for_all ? "" : text;
            has_transport_ = Condition(*section_).tests(Condition::Fact::transport);
            take(end + 1);
            skip_gap();
            if (!at_line_end()) throw std::invalid_argument("a header needs a line of its own");
        } catch (const std::invalid_argument& error) {
            section_.reset();
            take(line_length(rest_));
            settings_.problems.push_back(fmt::format("the section {} ({}) is left out: {}",
                                                     utils::quote(utils::trim(line)), place, error.what()));
        }
        return true;
    }

    bool parse_line() {
        if (rest_.starts_with('[')) return parse_header();
        if (at_option()) {
            while (next_word()) {
                if (!parse_option()) return false;
            }
            return true;
        }
        is_from_script_ = at_word("export") || rest_.starts_with(variable_prefix);
        do {
            accept_word("export");
            std::string place = where();
            const std::string_view name = take_while(is_name_letter);
            skip_gap();
            const bool adds = !is_from_script_ && accept("+=");  // to a shell, += means something else
            if (name.empty() || !(adds || accept("="))) return false;
            add(name, take_value(), std::move(place), adds);
        } while (!at_line_end());
        return true;
    }

    bool parse_option() {
        if (accept_word("-x")) return parse_forward();
        if (!accept_word("--mca") && !accept_word("-mca")) return false;
        const std::string_view name = take_while(is_name_letter);
        if (name.empty() || !at_word_end() || !next_word() || at_option()) return false;
        add(name, take_one_word_value(), where());
        return true;
    }

    bool parse_forward() {
        const std::string_view name = take_while(is_name_letter);
        if (name.empty() || name.starts_with('-')) return false;
        Forward forward{.name = std::string(name), .value = std::nullopt, .where = where()};
        skip_gap();
        if (accept("=")) {
            const bool is_empty = at_word_end() && (!next_word() || at_option());
            forward.value = is_empty ? "" : take_one_word_value();
        }
        if (forward.value && name.starts_with(variable_prefix)) {
            add(name, *forward.value, forward.where);  // a setting with this file's precedence, not the environment's
        } else if (section_ == "") {
            settings_.forwards.push_back(std::move(forward));
        } else if (section_) {
            settings_.problems.push_back(
                fmt::format("-x {} ({}) is left out: no section can hold it.", forward.name, forward.where));
        }
        return true;
    }

    std::string_view rest_;
    Source source_;
    std::string_view file_;
    std::size_t line_ = 1;
    bool is_from_script_ = false;
    std::optional<std::string> section_ = "";  // the current condition; nothing below a header that is wrong
    bool has_transport_ = false;               // that condition tests the transport
    Settings settings_;
};

}  // namespace

std::string why_not_in_section(std::string_view name, bool tests_transport) {
    if (name == "mca_param_files" || name.starts_with("startup_") || name.starts_with("launch_"))
        return "no section can hold it, since it is needed before the job has started";
    if (tests_transport && !is_team_parameter(name) && !name.starts_with("experiment_")) {
        return "a section that tests the transport can hold only barrier, coll, their rules, their components' "
               "parameters and experiments";
    }
    return {};
}

Settings parse_file(std::string_view bytes, Source source, std::string_view file) {
    const std::string text = decode_text(bytes, file);
    return Parser(text, source, file).parse();
}

}  // namespace tenon::params
