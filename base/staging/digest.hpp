// 128-bit XXH3 hashes. They detect accidental damage, but are not cryptographic, and so do not detect tampering.
#pragma once

#include "utils/bytes.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct XXH3_state_s;

namespace tenon::base {

struct Digest {
    static Digest of(std::string_view text);

    /// The digest as xxh128sum prints it.
    [[nodiscard]] std::string hex() const;

    bool operator==(const Digest&) const = default;

    std::uint64_t high = 0;
    std::uint64_t low = 0;
};

/// Computes a Digest incrementally.
class Hasher {
public:
    Hasher();

    Hasher& add(utils::Bytes bytes);
    [[nodiscard]] Digest digest() const;

private:
    std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace tenon::base
