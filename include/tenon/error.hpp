// The exceptions that Tenon throws. Each says what failed, where a setting came from, and what to do.
#pragma once

#include <tenon/export.hpp>

#include <stdexcept>
#include <string>

namespace tenon {

/// The base of all the others. It is thrown itself where none of them fits, as when a system call fails.
class TENON_API Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A parameter's value, a parameter file or a choice of components is wrong.
class TENON_API SettingError : public Error {
public:
    using Error::Error;
};

/// The program broke a rule of the API: a rank or index out of range, or a call that is not allowed where it was made.
class TENON_API UsageError : public Error {
public:
    using Error::Error;
};

/// There is no room for an allocation. A collective one throws this on every rank, and the job can go on.
class TENON_API OutOfMemory : public Error {
public:
    using Error::Error;
};

/// The work behind a future was dropped before it began.
class TENON_API Cancelled : public Error {
public:
    using Error::Error;
};

/// A remote procedure has thrown, or could not run. `what()` has both its rank and its message.
class TENON_API RemoteError : public Error {
public:
    RemoteError(int rank, const std::string& message)
        : Error("the procedure failed on rank " + std::to_string(rank) + ": " + message), rank_(rank) {}

    /// The rank that was called, in the procedure's team.
    [[nodiscard]] int rank() const noexcept { return rank_; }

    /// The message of the exception on that rank.
    [[nodiscard]] std::string message() const {
        const std::string whole = what();
        return whole.substr(whole.find(": ") + 2);
    }

private:
    int rank_;
};

/// A file could not be built, read or written, on some rank. All ranks get the same one, and the job can go on.
class TENON_API StagingFailed : public Error {
public:
    using Error::Error;
};

/// A wait has lasted for `stall_timeout`. `what()` is the report. From then on, every call that has to wait throws
/// this, on all ranks.
class TENON_API Stalled : public Error {
public:
    using Error::Error;
};

/// Another rank has died, has left or is unreachable. From then on, every call that has to wait throws this.
/// A receive from a rank that has ended properly, without sending, also throws it. That does not fail the job.
class TENON_API PeerFailed : public Error {
public:
    PeerFailed(int rank, const std::string& message) : Error(message), rank_(rank) {}

    /// The failed rank's number in the world team.
    [[nodiscard]] int rank() const noexcept { return rank_; }

private:
    int rank_;
};

}  // namespace tenon
