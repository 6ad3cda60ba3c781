// A tool that watches any coll component. It counts and times the calls of each operation, and can hold back one rank,
// to show how a program copes with a straggler. All the work is delegated to the next candidate.
//
//     tenon run -n 4 --mca coll tally --mca coll_tally_delay 2ms PROGRAM
#include <tenon/mca/coll.hpp>

#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>

namespace {

using tenon::mca::Host;
using Clock = std::chrono::steady_clock;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "It wraps the components of a lower priority. At 0 it runs only where a setting names it."},
    tenon_parameter{.name = "delay",
                    .type = TENON_PARAMETER_DURATION,
                    .default_value = "0",
                    .maximum = "1s",
                    .help = "How long the last rank of a team sleeps before each call."}};

constexpr std::array operation_names = {"broadcast", "reduce",    "allreduce",      "reduce_scatter",
                                        "gather",    "scatter",   "allgather",      "allgatherv",
                                        "alltoall",  "alltoallv", "inclusive_scan", "exclusive_scan"};

class Tally {
public:
    static constexpr bool wraps = true;

    static tenon::mca::Offer query(Host host, const tenon_team_shape& /*shape*/) {
        return {.priority = static_cast<int>(host.parameter("priority").integer)};
    }

    Tally(Host host, tenon::mca::Team team)
        : host_(host),
          next_(team.next()),
          delay_(team.rank() == team.size() - 1 ? host.parameter("delay").integer : 0) {}
    Tally(const Tally&) = delete;
    Tally& operator=(const Tally&) = delete;

    ~Tally() {
        for (std::size_t operation = 0; operation < totals_.size() && next_.rank() == 0; ++operation) {
            const auto [calls, time] = totals_.at(operation);
            if (calls == 0) continue;
            const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(time).count();
            host_.warn(std::string(operation_names.at(operation)) + ": " + std::to_string(calls) + " calls on " +
                       std::to_string(next_.size()) + " ranks, in " + std::to_string(microseconds) + " us");
        }
    }

    bool start(tenon::mca::Call call) {
        // The host tests a pending call only when something arrives, so a delay cannot be left to `test`.
        std::this_thread::sleep_for(delay_);
        total_ = &totals_.at(call->operation);
        started_ = Clock::now();
        return count_if(next_.start(&*call));
    }

    bool test() { return count_if(next_.test()); }

private:
    struct Total {
        std::uint64_t calls = 0;
        Clock::duration time{};
    };

    bool count_if(bool is_complete) {
        if (is_complete) *total_ = {total_->calls + 1, total_->time + (Clock::now() - started_)};
        return is_complete;
    }

    Host host_;
    tenon::mca::Child next_;
    std::chrono::nanoseconds delay_;
    std::array<Total, operation_names.size()> totals_;
    Total* total_ = nullptr;
    Clock::time_point started_;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::coll<Tally>({.name = "tally",
                                                .version = "1.0",
                                                .description = "Counts, times and delays collectives",
                                                .parameters = parameters}))
