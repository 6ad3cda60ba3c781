// XXH3's 128 bits. They catch damage and accidents, and are no defence against malice.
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

    /// As xxh128sum prints it.
    [[nodiscard]] std::string hex() const;

    bool operator==(const Digest&) const = default;

    std::uint64_t high = 0;
    std::uint64_t low = 0;
};

class Hasher {
public:
    Hasher();

    Hasher& add(utils::Bytes bytes);
    [[nodiscard]] Digest digest() const;

private:
    std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> state_;
};

}  // namespace tenon::base
