// Tenon inside an MPI program. Only this header is compiled against an MPI, so one installation serves any. Either
// library may shut down first. While both run, Tenon's waits also make progress on the MPI's messages.
#pragma once

#if __cplusplus < 202002L
#error "Tenon needs -std=c++20"
#endif

#include <tenon/error.hpp>
#include <tenon/gathering.hpp>
#include <tenon/runtime.hpp>

#include <mpi.h>

#include <array>
#include <string>

namespace tenon::mpi {

/// Throws UsageError if MPI is not running, or `comm` is null or an intercommunicator.
inline Gathering gathering_of(MPI_Comm comm) {
    const auto check = [](int status) {
        if (status == MPI_SUCCESS) return;
        std::array<char, MPI_MAX_ERROR_STRING> text{};
        int length = 0;
        MPI_Error_string(status, text.data(), &length);
        throw Error("MPI has failed: " + std::string(text.data()));
    };
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (has_begun == 0 || has_ended != 0)
        throw UsageError("a communicator is usable only between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL) throw UsageError("the communicator is MPI_COMM_NULL");
    int is_between_groups = 0;
    check(MPI_Comm_test_inter(comm, &is_between_groups));
    if (is_between_groups != 0)
        throw UsageError("the communicator is an intercommunicator. Use MPI_Intercomm_merge first");

    Gathering gathering;
    check(MPI_Comm_rank(comm, &gathering.rank));
    check(MPI_Comm_size(comm, &gathering.size));
    gathering.allgather = [comm, check](std::span<const std::byte> own, std::span<std::byte> all) {
        const auto size = static_cast<int>(own.size());
        check(MPI_Allgather(own.data(), size, MPI_BYTE, all.data(), size, MPI_BYTE, comm));
    };
    return gathering;
}

/// Collective in `comm`, whose ranks become the world's.
inline Runtime make_runtime(MPI_Comm comm, const Settings& settings = {}) { return {gathering_of(comm), settings}; }

/// Collective in `comm`, whose processes must all be in `runtime`. MPI_COMM_NULL gives an empty team.
inline Team make_team(Runtime& runtime, MPI_Comm comm) {
    return comm == MPI_COMM_NULL ? Team() : runtime.team_of(gathering_of(comm));
}

}  // namespace tenon::mpi
