// Patterns for the names of hosts, partitions and programs, as a section's condition has them:
//
//     *  any text      ?  any one character      [01-16,20]  a number in these ranges, as in Slurm      \x  just x
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

class NamePattern {
public:
    /// Throws std::invalid_argument.
    explicit NamePattern(std::string_view text);

    [[nodiscard]] bool matches(std::string_view name) const;

    /// A name that matches.
    [[nodiscard]] std::string example() const;

    /// A pattern for just that name. A character that a file cannot hold becomes `?`.
    static std::string escape(std::string_view name);

private:
    struct Range {
        std::uint64_t least;
        std::uint64_t most;
        std::size_t width;  // shorter numbers have leading zeros
    };
    struct Token {
        enum class Kind : std::uint8_t { letter, any_character, any_text, number };

        Kind kind;
        char letter = 0;
        std::vector<Range> ranges = {};
    };

    static std::vector<Range> parse_ranges(std::string_view text);
    static bool takes(const Token& token, std::string_view text);

    std::vector<Token> tokens_;
};

}  // namespace tenon::params
