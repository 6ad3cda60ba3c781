#include "base/coll/call.hpp"

#include <fmt/core.h>

#include <array>

namespace tenon::base {

std::string Call::describe() const {
    constexpr std::array kinds = {"", "floating-point ", "signed ", "unsigned ", "complex ", "boolean "};
    constexpr std::array reductions = {"its own operation", "sum",    "product", "min", "max",
                                       "bit_and",           "bit_or", "bit_xor"};
    std::string text = name.text;
    if (element.size != 0) {
        const std::string amount = count == 0 && digest != 0 ? "" : fmt::format("{} ", count);
        text += fmt::format(" of {}{}elements of {} bytes", amount, kinds.at(element.kind), element.size);
    } else if (count != 0) {
        text += fmt::format(" of object {}", count);
    }
    if (reduction != detail::Reduction::absent)
        text += fmt::format(" with {}", reductions.at(static_cast<std::size_t>(reduction)));
    if (root != rootless) {
        const bool is_source = name.hash == Name("broadcast").hash || name.hash == Name("scatter").hash;
        text += fmt::format(" {} rank {}", is_source ? "from" : "to", root);
    }
    if (digest > 1) text += fmt::format(" with a list whose hash is {:08x}", (digest ^ digest >> 32) & 0xffffffffU);
    return text;
}

}  // namespace tenon::base
