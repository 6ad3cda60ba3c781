// How the calls of a barrier or coll object reach the usage summary and the run record.
#pragma once

#include "framework/meter.hpp"
#include "framework/recorder_pool.hpp"

#include <tenon/mca/coll.h>

#include <cstdint>
#include <utility>

namespace tenon::framework {

/// Wraps the table of a barrier or coll object, and shows each call to an Observer. The wrapper is installed only in a
/// job that is metered or recorded, so other jobs pay nothing for it.
template <class Table, class Observer>
class ObservedCalls {
public:
    ObservedCalls(Observer observer, const Table& table, void* instance)
        : observer_(std::move(observer)), inner_(table), instance_(instance) {}

    /// The wrapping table. Pass this object to its entries, in place of the component's object.
    static Table table() {
        Table table{};
        table.start = [](void* self, auto argument) {
            of(self).observer_.before_start(argument);
            const tenon_status status = of(self).inner_.start(of(self).instance_, argument);
            of(self).observer_.after_start(argument);
            return of(self).observe(status);
        };
        table.test = [](void* self) { return of(self).observe(of(self).inner_.test(of(self).instance_)); };
        table.wait = [](void* self) { return of(self).observe(of(self).inner_.wait(of(self).instance_)); };
        table.cancel = [](void* self) { of(self).inner_.cancel(of(self).instance_); };
        if constexpr (requires { table.round; })
            table.round = [](void* self) { return of(self).inner_.round(of(self).instance_); };
        return table;
    }

private:
    static ObservedCalls& of(void* self) { return *static_cast<ObservedCalls*>(self); }

    tenon_status observe(tenon_status status) {
        status == TENON_OK ? observer_.on_complete() : observer_.on_incomplete();
        return status;
    }

    Observer observer_;
    const Table inner_;
    void* instance_;
};

/// The bytes that a call counts for: this rank's input, or its one block in a broadcast or a scatter.
inline std::uint64_t counted_bytes(const tenon_coll_call& call, const tenon_team& team) {
    const auto ranks = static_cast<std::size_t>(team.shape->ranks);
    if (call.operation == TENON_COLL_ALLTOALLV) return call.input_offsets[ranks] - call.input_offsets[0];
    if (call.operation == TENON_COLL_ALLGATHERV)
        return call.output_offsets[team.rank + 1] - call.output_offsets[team.rank];
    return has_blocks_in_input(call.operation) && call.operation != TENON_COLL_SCATTER ? call.size * ranks : call.size;
}

/// Times each call from its start until it is complete. A barrier's argument is its number.
class MeteringObserver {
public:
    MeteringObserver(Meter& meter, const tenon_team& team) : meter_(meter), team_(team) {}

    void before_start(std::uint64_t /*number*/) { start_ = Meter::Clock::now(); }
    void before_start(const tenon_coll_call* call) {
        operation_ = call->operation;
        bytes_ = counted_bytes(*call, team_);
        start_ = Meter::Clock::now();
    }
    static void after_start(auto /*argument*/) {}
    static void on_incomplete() {}
    void on_complete() { meter_.add(operation_, bytes_, Meter::Clock::now() - start_); }

private:
    Meter& meter_;
    const tenon_team& team_;
    Operation operation_ = barrier_operation;
    std::uint64_t bytes_ = 0;
    Meter::Clock::time_point start_;
};

/// Shows each call to a CallRecorder. It counts a call after its start, while the rank would be waiting anyway.
class RecordingObserver {
public:
    // Where ranks outnumber CPUs, any poll may give the CPU away.
    RecordingObserver(RecorderPool::Loan recorder, const tenon_team& team, bool& is_next_asynchronous)
        : recorder_(std::move(recorder)),
          team_(team),
          is_next_asynchronous_(is_next_asynchronous),
          patience_(team.shape->crowded != 0 ? 0 : polls_in_head) {}

    void before_start(std::uint64_t /*number*/) { recorder_->begin(barrier_operation, no_size, take_patience()); }
    void before_start(const tenon_coll_call* call) {
        const std::uint64_t patience = take_patience();
        if (!has_size(call->operation)) return recorder_->begin(call->operation, no_size, 0);
        recorder_->begin(call->operation, size_class_of(call->size), call->size <= largest_short_call ? patience : 0);
    }
    void after_start(std::uint64_t /*number*/) { recorder_->count(0); }
    void after_start(const tenon_coll_call* call) { recorder_->count(counted_bytes(*call, team_)); }
    void on_incomplete() { recorder_->note_poll(); }
    void on_complete() { recorder_->end(); }

private:
    static constexpr std::uint64_t polls_in_head = 64;
    static constexpr std::size_t largest_short_call = 4096;

    std::uint64_t take_patience() { return std::exchange(is_next_asynchronous_, false) ? 0 : patience_; }

    RecorderPool::Loan recorder_;
    const tenon_team& team_;
    bool& is_next_asynchronous_;
    std::uint64_t patience_;
};

}  // namespace tenon::framework
