// A mutant is a correct component with bugs that can be switched on, one at a time. FRAMEWORK.tsv lists them.
#pragma once

#include <cstdlib>
#include <string_view>

namespace tenon::test {

/// Whether the environment has switched on the bug of that name.
inline bool has_bug(std::string_view name) {
    static const char* const chosen = std::getenv("TENON_MUTANT");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    return chosen != nullptr && name == chosen;
}

}  // namespace tenon::test
