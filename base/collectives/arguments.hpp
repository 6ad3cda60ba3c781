#pragma once

#include "base/collectives/call.hpp"

#include <tenon/mca/coll.h>
#include <tenon/detail/request.hpp>

#include <cstddef>
#include <vector>

namespace tenon::base {

/// A program's request, checked, and as components and other ranks see it.
class Arguments {
public:
    /// Throws UsageError.
    Arguments(const detail::Request& request, int rank, int ranks);
    Arguments(const Arguments&) = delete;
    Arguments& operator=(const Arguments&) = delete;
    ~Arguments() = default;

    Call call;
    tenon_coll_call for_component;  ///< without its signature and its reduction

private:
    void check_unequal(const detail::Request& request, int rank, int ranks);

    std::vector<std::size_t> offsets_;
};

[[noreturn]] void throw_rank_out_of_range(int rank, unsigned ranks);

}  // namespace tenon::base
