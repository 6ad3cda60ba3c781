// The pacer component @NAME@: a wrapper, which stands in front of the next candidate. As it is, it counts tensors
// and delegates everything. <tenon/mca/component.h> has the rules for wrappers, and <tenon/mca/pacer.hpp> the methods.
#include <tenon/mca/pacer.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {tenon_parameter{
    .name = "priority",
    .type = TENON_PARAMETER_INTEGER,
    .flags = TENON_PARAMETER_UNIFORM,
    .default_value = "0",
    .minimum = "0",
    .maximum = "1000",
    .help = "It wraps the components of a lower priority. At 0 it runs only where a setting names it."}};

class Counter {
public:
    static constexpr bool wraps = true;

    static int query(Host host, const tenon_team_shape& /*shape*/) {
        return static_cast<int>(host.parameter("priority").integer);
    }

    Counter(Host host, const tenon_team_shape& /*shape*/) : host_(host), next_(host) {}
    Counter(const Counter&) = delete;
    Counter& operator=(const Counter&) = delete;
    ~Counter() {
        if (calls_ != 0) host_.warn(std::to_string(calls_) + " tensors, through " + next_.name());
    }

    // The host passes the entries that have no method straight to the next component.
    void add(const tenon_pacer_tensor& tensor) {
        tenon::mca::check(next_.call(&tenon_pacer_table::add, &tensor));
        ++calls_;
    }

private:
    Host host_;
    tenon::mca::Next<tenon_pacer_table> next_;
    std::atomic<std::uint64_t> calls_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::pacer<Counter>(
    {.name = "@NAME@", .version = "0.1", .description = "Counts tensors", .parameters = parameters}))
