#pragma once

#include "framework/call_recorder.hpp"

#include <bit>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace tenon::framework {

/// Owns the CallRecorders of a rank, and lends them out. One that comes back keeps its counts, and serves the next
/// team, so short-lived teams need no more memory. Any thread may call it. All is inline, for the MPI binding.
class RecorderPool {
public:
    /// Who has taken a call. The MPI may be chosen as a component is, or it may take a call that Tenon cannot.
    enum class Taker : std::uint8_t { barrier, coll, runtime, mpi_by_choice, mpi_by_need };

    /// The name is that of the component, or else the reason why the MPI has taken the call.
    using Key = std::tuple<Taker, std::string, Operation, SizeClass>;

    struct GiveBack {
        void operator()(CallRecorder* recorder) const noexcept {
            const std::scoped_lock lock(*mutex);
            free->push_back(recorder);
        }

        std::mutex* mutex;
        std::vector<CallRecorder*>* free;
    };

    /// It must not outlive the pool.
    using Loan = std::unique_ptr<CallRecorder, GiveBack>;

    /// Null if memory is short. The calls then go unrecorded.
    Loan borrow(Taker taker, std::string_view name) noexcept {
        const std::scoped_lock lock(mutex_);
        try {
            Shelf& shelf = shelves_[{taker, std::string(name)}];
            if (shelf.free.empty()) {
                shelf.free.reserve(std::bit_ceil(shelf.all.size() + 1));  // so that giving one back allocates nothing
                shelf.free.push_back(&shelf.all.emplace_back());
            }
            Loan loan(shelf.free.back(), {&mutex_, &shelf.free});
            shelf.free.pop_back();
            return loan;
        } catch (const std::bad_alloc&) {
            return {};
        }
    }

    /// The sums over all recorders, for the kinds of call that have been made.
    [[nodiscard]] std::map<Key, CallFigures> figures() const {
        std::map<Key, CallFigures> sums;
        const std::scoped_lock lock(mutex_);
        for (const auto& [owner, shelf] : shelves_) {
            for (const CallRecorder& recorder : shelf.all) add_figures(sums, owner, recorder);
        }
        return sums;
    }

private:
    using Owner = std::pair<Taker, std::string>;

    struct Shelf {
        std::list<CallRecorder> all;
        std::vector<CallRecorder*> free;
    };

    static void add_figures(std::map<Key, CallFigures>& sums, const Owner& owner, const CallRecorder& recorder) {
        for (Operation operation = 0; operation < recorded_operation_count; ++operation) {
            for (SizeClass size = 0; size <= last_size_class; ++size) {
                const CallFigures more = recorder.figures(operation, size);
                if (more.calls == 0) continue;
                CallFigures& sum = sums[{owner.first, owner.second, operation, size}];
                sum = {sum.calls + more.calls, sum.bytes + more.bytes, sum.nanoseconds + more.nanoseconds};
            }
        }
    }

    mutable std::mutex mutex_;  // guards the shelves; no other lock is taken under it
    std::map<Owner, Shelf> shelves_;
};

}  // namespace tenon::framework
