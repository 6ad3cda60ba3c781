#include "base/staging/digest.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <new>

namespace tenon::base {

Digest Digest::of(std::string_view text) { return Hasher().add(std::as_bytes(std::span(text))).digest(); }

std::string Digest::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

Hasher::Hasher() : state_(::XXH3_createState(), [](XXH3_state_t* state) { ::XXH3_freeState(state); }) {
    if (!state_) throw std::bad_alloc();
    ::XXH3_128bits_reset(state_.get());
}

Hasher& Hasher::add(utils::Bytes bytes) {
    ::XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
    return *this;
}

Digest Hasher::digest() const {
    const XXH128_hash_t hash = ::XXH3_128bits_digest(state_.get());
    return {hash.high64, hash.low64};
}

}  // namespace tenon::base
