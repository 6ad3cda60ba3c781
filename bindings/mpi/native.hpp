// The MPI's own functions. For those of calls.h, the PMPI_ name leads back into Tenon, so they are called through
// `native`.
#pragma once

#include "bindings/mpi/preload/calls.h"

#include <tenon/error.hpp>

#include <mpi.h>

#include <array>
#include <string>

namespace tenon::guest {

/// It is set once, before any call reaches the binding.
inline tenon_mpi_calls native;

/// The arguments must have exactly the types of the function's parameters.
template <class... Arguments>
int call(tenon_mpi_function function, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

inline void check(int status) {
    if (status == MPI_SUCCESS) [[likely]]
        return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    PMPI_Error_string(status, text.data(), &length);
    throw Error("the MPI has failed: " + std::string(text.data()));
}

/// Collective.
template <class T>
T allreduce_natively(T value, MPI_Datatype type, MPI_Op operation, MPI_Comm comm) {
    T result{};
    check(call(native.Allreduce, static_cast<const void*>(&value), static_cast<void*>(&result), 1, type, operation,
               comm));
    return result;
}

/// A duplicate communicator for Tenon's own use. Its errors are returned, and reach none of the program's handlers.
/// Making and destroying it are collective.
class PrivateComm {
public:
    explicit PrivateComm(MPI_Comm original) {
        check(PMPI_Comm_dup(original, &comm_));
        PMPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
    }
    PrivateComm(const PrivateComm&) = delete;
    PrivateComm& operator=(const PrivateComm&) = delete;
    ~PrivateComm() { call(native.Comm_free, &comm_); }

    [[nodiscard]] MPI_Comm get() const { return comm_; }

private:
    MPI_Comm comm_ = MPI_COMM_NULL;
};

}  // namespace tenon::guest
