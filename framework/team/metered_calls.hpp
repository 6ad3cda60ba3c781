#pragma once

#include "framework/meter.hpp"

namespace tenon::framework {

/// Stands between the host and a barrier or coll object, and meters each call from its start until it is complete. So a
/// job that is not metered pays nothing.
template <class Table>
class MeteredCalls {
public:
    MeteredCalls(Meter& meter, const Table& table, void* instance, const tenon_team& team)
        : meter_(meter), inner_(table), instance_(instance), team_(team) {}

    /// Its entries take this object in the instance's place.
    static Table table() {
        Table table{};
        table.destroy = [](void* self) { of(self).inner_.destroy(of(self).instance_); };
        table.start = [](void* self, auto argument) {
            of(self).begin(argument);
            return of(self).note(of(self).inner_.start(of(self).instance_, argument));
        };
        table.test = [](void* self) { return of(self).note(of(self).inner_.test(of(self).instance_)); };
        table.wait = [](void* self) { return of(self).note(of(self).inner_.wait(of(self).instance_)); };
        table.cancel = [](void* self) { of(self).inner_.cancel(of(self).instance_); };
        if constexpr (requires { table.round; })
            table.round = [](void* self) { return of(self).inner_.round(of(self).instance_); };
        return table;
    }

private:
    static MeteredCalls& of(void* self) { return *static_cast<MeteredCalls*>(self); }

    void begin(std::uint64_t /*number*/) { start_ = Meter::Clock::now(); }

    /// Its bytes are those of this rank's input, or of its block in a broadcast or a scatter.
    void begin(const tenon_coll_call* call) {
        operation_ = call->operation;
        bytes_ = call->size;
        const auto ranks = static_cast<std::size_t>(team_.shape->ranks);
        if (operation_ == TENON_COLL_ALLTOALLV) {
            bytes_ = call->input_offsets[ranks] - call->input_offsets[0];
        } else if (operation_ == TENON_COLL_ALLGATHERV) {
            bytes_ = call->output_offsets[team_.rank + 1] - call->output_offsets[team_.rank];
        } else if (has_blocks_in_input(operation_) && operation_ != TENON_COLL_SCATTER) {
            bytes_ *= ranks;
        }
        start_ = Meter::Clock::now();
    }

    tenon_status note(tenon_status status) {
        if (status == TENON_OK) meter_.add(operation_, bytes_, Meter::Clock::now() - start_);
        return status;
    }

    Meter& meter_;
    const Table inner_;
    void* instance_;
    const tenon_team& team_;
    Operation operation_ = barrier_operation;
    std::uint64_t bytes_ = 0;
    Meter::Clock::time_point start_;
};

}  // namespace tenon::framework
