// A bootstrap over an allgather that the program supplies in a Gathering, such as MPI_Allgather. It needs no launcher.
#pragma once

#include "base/bootstrap/bootstrap.hpp"

#include <tenon/gathering.hpp>

#include <memory>
#include <span>
#include <vector>

namespace tenon::base {

/// Throws UsageError if the rank is out of range, or the allgather is missing.
void check_gathering(const Gathering& gathering);

template <class T>
std::vector<T> gather_values(const Gathering& gathering, const T& own) {
    std::vector<T> all(static_cast<std::size_t>(gathering.size));
    gathering.allgather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
    return all;
}

/// Starts a job of the gathering's processes. Each fence sends all new values to all ranks.
std::unique_ptr<Bootstrap> start_allgather_bootstrap(const Gathering& gathering);

}  // namespace tenon::base
