// Owners for libfabric's objects, and exceptions for its errors.
#pragma once

#include "components/common/network/limits.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace tenon::ofi {

struct Close {
    void operator()(fi_info* info) const noexcept { ::fi_freeinfo(info); }

    template <class Object>
    void operator()(Object* object) const noexcept {
        ::fi_close(&object->fid);
    }
};

template <class Object>
using Handle = std::unique_ptr<Object, Close>;

inline std::string describe(const char* call, long result) {
    const int error = static_cast<int>(-result);
    return std::string(call) + ": " + ::fi_strerror(error) + network::advice_on(error);
}

inline void check(const char* call, long result) {
    if (result < 0) throw std::runtime_error(describe(call, result));
}

/// Creates a libfabric object, or throws. `open` is given the address to store the object's pointer at, and returns
/// libfabric's result.
template <class Object, class Open>
Handle<Object> make(const char* call, Open open) {
    Object* object = nullptr;
    check(call, open(&object));
    return Handle<Object>(object);
}

}  // namespace tenon::ofi
