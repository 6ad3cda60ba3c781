// A list of arbitrary strings as one string: each is written as LENGTH:BYTES. Lists nest.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::utils {

using StringList = std::vector<std::string>;

std::string pack(const StringList& strings);

/// Throws std::invalid_argument if `packed` did not come from `pack`.
StringList unpack(std::string_view packed);

}  // namespace tenon::utils
