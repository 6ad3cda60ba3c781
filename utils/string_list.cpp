#include "utils/string_list.hpp"

#include <charconv>
#include <stdexcept>

namespace tenon::utils {

std::string pack(const StringList& strings) {
    std::string packed;
    for (const std::string& string : strings) packed.append(std::to_string(string.size())).append(":").append(string);
    return packed;
}

StringList unpack(std::string_view packed) {
    StringList strings;
    while (!packed.empty()) {
        std::size_t length = 0;
        const auto [end, error] = std::from_chars(packed.data(), packed.data() + packed.size(), length);
        packed.remove_prefix(static_cast<std::size_t>(end - packed.data()));
        if (error != std::errc{} || !packed.starts_with(':') || length >= packed.size()) {
            throw std::invalid_argument("a packed list is damaged");
        }
        strings.emplace_back(packed.substr(1, length));
        packed.remove_prefix(length + 1);
    }
    return strings;
}

}  // namespace tenon::utils
