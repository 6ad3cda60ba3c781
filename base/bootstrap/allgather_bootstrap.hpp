#pragma once

#include "base/bootstrap/bootstrap.hpp"

#include <tenon/gathering.hpp>

namespace tenon::base {

/// Throws UsageError if it cannot be used.
void check_gathering(const Gathering& gathering);

template <class T>
std::vector<T> gather_values(const Gathering& gathering, const T& own) {
    std::vector<T> all(static_cast<std::size_t>(gathering.size));
    gathering.allgather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
    return all;
}

/// A job of those processes, with no launcher. Every value goes to every rank.
std::unique_ptr<Bootstrap> start_allgather_bootstrap(const Gathering& gathering);

}  // namespace tenon::base
