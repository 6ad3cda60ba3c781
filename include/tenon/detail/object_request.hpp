#pragma once

#include <tenon/codec.hpp>
#include <tenon/detail/function_ref.hpp>

#include <cstdint>
#include <typeinfo>

namespace tenon::detail {

/// The arguments of a collective on objects that travel through their Codec, with the type erased.
struct ObjectRequest {
    std::uint32_t operation;  ///< TENON_COLL_BROADCAST, TENON_COLL_GATHER or TENON_COLL_ALLGATHER
    int root;
    const std::type_info& type;
    FunctionRef<void(Writer&)> encode;  ///< called once, if this rank gives an object
    FunctionRef<void(Reader&)> decode;  ///< called for each object that this rank gets, in the order of the ranks
};

}  // namespace tenon::detail
