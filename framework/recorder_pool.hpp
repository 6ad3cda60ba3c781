#pragma once

#include "framework/call_recorder.hpp"

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <tuple>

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
        void operator()(CallRecorder* /*recorder*/) const noexcept { is_lent->store(false, std::memory_order_release); }

        std::atomic<bool>* is_lent;
    };

    /// It must not outlive the pool.
    using Loan = std::unique_ptr<CallRecorder, GiveBack>;

    /// Null if memory is short. The calls then go unrecorded.
    Loan borrow(Taker taker, std::string_view name) noexcept {
        const std::scoped_lock lock(mutex_);
        try {
            auto entry = std::ranges::find_if(entries_, [&](const Entry& one) {
                return !one.is_lent.load(std::memory_order_acquire) && one.taker == taker && one.name == name;
            });
            if (entry == entries_.end()) entry = entries_.emplace(entry, taker, name);
            entry->is_lent = true;
            entries_.splice(entries_.end(), entries_, entry);  // so that a search meets the free ones sooner
            return {&entry->recorder, {&entry->is_lent}};
        } catch (const std::bad_alloc&) {
            return {};
        }
    }

    /// The sums over all recorders, for the kinds of call that have been made.
    [[nodiscard]] std::map<Key, CallFigures> figures() const {
        std::map<Key, CallFigures> sums;
        const std::scoped_lock lock(mutex_);
        for (const Entry& entry : entries_) {
            for (Operation operation = 0; operation < recorded_operation_count; ++operation) {
                for (SizeClass size = 0; size <= last_size_class; ++size) {
                    const CallFigures more = entry.recorder.figures(operation, size);
                    if (more.calls == 0) continue;
                    CallFigures& sum = sums[{entry.taker, entry.name, operation, size}];
                    sum = {sum.calls + more.calls, sum.bytes + more.bytes, sum.nanoseconds + more.nanoseconds};
                }
            }
        }
        return sums;
    }

private:
    struct Entry {
        Entry(Taker its_taker, std::string_view its_name) : taker(its_taker), name(its_name) {}

        Taker taker;
        std::string name;
        std::atomic<bool> is_lent = false;  // clearing it publishes the recorder to the next borrower
        CallRecorder recorder;
    };

    mutable std::mutex mutex_;  // guards the list; no other lock is taken under it
    std::list<Entry> entries_;
};

}  // namespace tenon::framework
