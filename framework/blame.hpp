#pragma once

#include <string_view>

namespace tenon::framework {

/// Begins the message for a component's breach of its contract. Such an error is known by its text, since only that
/// survives the way through the C tables and to other ranks.
constexpr std::string_view blame_prefix = "faulty component: ";

}  // namespace tenon::framework
