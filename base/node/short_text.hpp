#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace tenon::base {

/// A string of fixed capacity as plain data, for shared memory or the wire. Longer text is truncated. Any bytes form a
/// valid value, so a reader need not trust the writer.
template <std::size_t capacity>
struct ShortText {
    static ShortText of(std::string_view text) noexcept {
        ShortText made{};
        std::ranges::copy(text.substr(0, capacity), made.letters.begin());
        return made;
    }

    [[nodiscard]] std::string_view view() const noexcept { return {letters.begin(), std::ranges::find(letters, '\0')}; }

    std::array<char, capacity> letters;
};

}  // namespace tenon::base
