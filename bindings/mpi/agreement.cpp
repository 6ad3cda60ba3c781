#include "bindings/mpi/agreement.hpp"

#include <fmt/core.h>

#include <climits>
#include <new>
#include <sstream>

namespace tenon::guest {

Agreement::Agreement(MPI_Comm comm) : comm_(comm) {
    check(PMPI_Comm_rank(comm, &gathering_.rank));
    check(PMPI_Comm_size(comm, &gathering_.size));
    gathering_.allgather = [this](std::span<const std::byte> own, std::span<std::byte> all) {
        has_met_failure_ = has_met_failure_ || !all_are(in_step);
        if (has_met_failure_) throw Error("another rank has failed");
        const auto size = static_cast<int>(own.size());
        check(call(native.Allgather, static_cast<const void*>(own.data()), size, MPI_BYTE,
                   static_cast<void*>(all.data()), size, MPI_BYTE, comm_));
    };
}

bool Agreement::all_are(State state) const { return allreduce_natively<int>(state, MPI_INT, MPI_BOR, comm_) == state; }

std::optional<Agreement::Failure> Agreement::attempt(const std::function<void()>& step) {
    has_met_failure_ = false;
    std::exception_ptr error;
    try {
        step();
    } catch (const std::exception&) {
        error = std::current_exception();
    }
    if (has_met_failure_) return agree_on_cause(nullptr);
    if (all_are(error ? failed : done) && !error) return std::nullopt;
    return agree_on_cause(error);
}

// A rank that has only heard of another's failure speaks only if no other can.
Agreement::Failure Agreement::agree_on_cause(const std::exception_ptr& error) const {
    Failure own{Reason::failure, ""};
    std::int64_t place = INT64_MAX;
    try {
        if (error) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
        own = {Reason::no_memory, fmt::format("rank {} is out of memory", gathering_.rank)};
        place = gathering_.rank;
    } catch (const std::exception& caught) {
        own = {dynamic_cast<const OutOfMemory*>(&caught) != nullptr ? Reason::no_memory : Reason::failure,
               one_line(caught)};
        place = gathering_.rank + (dynamic_cast<const PeerFailed*>(&caught) != nullptr ? std::int64_t{INT_MAX} : 0);
    }
    if (allreduce_natively(place, MPI_INT64_T, MPI_MIN, comm_) != place) own = {Reason::absent, ""};
    own.reason = static_cast<Reason>(allreduce_natively(static_cast<int>(own.reason), MPI_INT, MPI_MAX, comm_));
    return own;
}

std::string one_line(const std::exception& error) {
    std::istringstream words(error.what());
    std::string line;
    for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
    if (line.ends_with('.')) line.pop_back();
    return line;
}

}  // namespace tenon::guest
