#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <string>
#include <thread>

namespace tenon::test {

/// Matches text that has all the parts.
template <class... Parts>
auto says(const Parts&... parts) {
    return testing::AllOf(testing::HasSubstr(std::string(parts))...);
}

/// The message of the Error that `action` throws.
template <class Error, class Action>
std::string thrown_by(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

/// Returns false if the condition has not held by the deadline.
template <class Condition>
[[nodiscard]] bool eventually(Condition holds, std::chrono::seconds patience = std::chrono::seconds(30)) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!holds()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

/// Whether the product is built with a sanitizer.
inline constexpr bool is_sanitized = TENON_TEST_SANITIZED;

}  // namespace tenon::test
