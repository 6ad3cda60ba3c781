// The transport component @NAME@: a wrapper, which stands in front of the next candidate. As it is, it counts messages
// and delegates everything. <tenon/mca/component.h> has the rules for wrappers, and <tenon/mca/transport.hpp> the
// methods.
#include <tenon/mca/transport.hpp>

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
    struct Endpoint;  // the wrapped transport's

    static int query(Host host) { return static_cast<int>(host.parameter("priority").integer); }

    Counter(Host host, tenon_transport_traits& /*traits*/) : host_(host), next_(host) {}
    Counter(const Counter&) = delete;
    Counter& operator=(const Counter&) = delete;
    ~Counter() {
        if (calls_ != 0) host_.warn(std::to_string(calls_) + " messages, through " + next_.name());
    }

    // The host passes the entries that have no method straight to the next component.
    bool send(Endpoint& endpoint, std::uint64_t tag, std::span<const std::byte> data) {
        const tenon_status status = next_.call(&tenon_transport_table::send, &endpoint, tag, data.data(), data.size());
        if (status == TENON_OK) ++calls_;
        return tenon::mca::ok_unless(TENON_RETRY, status);
    }

private:
    Host host_;
    tenon::mca::Next<tenon_transport_table> next_;
    std::atomic<std::uint64_t> calls_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::transport<Counter>(
    {.name = "@NAME@", .version = "0.1", .description = "Counts messages", .parameters = parameters}))
