// How much a conformance case should try, and how it tells the report what it has tried.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon::check {

/// `quick` takes seconds, `usual` at most about two minutes for a whole check, and `thorough` as long as it needs.
enum class Depth : std::uint8_t { quick, usual, thorough };

struct Scope {
    Depth depth = Depth::quick;

    /// The values of the component's size parameters. It is likely to change its behaviour at each.
    std::vector<std::size_t> limits = {};

    /// Whether a supervisor follows this process.
    bool is_followed = false;

    template <class T>
    [[nodiscard]] T by_depth(T quick, T usual, T thorough) const {
        return depth == Depth::quick ? quick : depth == Depth::usual ? usual : thorough;
    }

    /// Rising counts of `unit` bytes, of at most `largest` bytes or one unit more: those at and on both sides of every
    /// power of two, and of each of `limits`.
    [[nodiscard]] std::vector<std::size_t> counts_up_to(std::size_t largest, std::size_t unit = 1) const;

    /// Names the step that begins now, for the report of a crash or a hang. The time limit starts again.
    void trying(const std::string& step) const;

    /// Adds an item to the report's list of what was not covered.
    void not_covered(const std::string& what) const;
};

}  // namespace tenon::check
