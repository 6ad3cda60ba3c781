// The coll component @NAME@: a wrapper, which stands in front of the next candidate. As it is, it counts collectives
// and delegates everything. <tenon/mca/component.h> has the rules for wrappers, and <tenon/mca/coll.hpp> the methods.
#include <tenon/mca/coll.hpp>

#include <array>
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

    static tenon::mca::Offer query(Host host, const tenon_team_shape& /*shape*/) {
        return {.priority = static_cast<int>(host.parameter("priority").integer)};
    }

    Counter(Host host, tenon::mca::Team team) : host_(host), next_(team.next()) {}
    Counter(const Counter&) = delete;
    Counter& operator=(const Counter&) = delete;
    ~Counter() {
        if (calls_ != 0) host_.warn(std::to_string(calls_) + " collectives");
    }

    // To serve some calls yourself, choose by what is equal on all ranks, and remember the choice for `test`.
    bool start(tenon::mca::Call call) {
        ++calls_;
        return next_.start(&*call);
    }
    bool test() { return next_.test(); }

private:
    Host host_;
    tenon::mca::Child next_;
    std::uint64_t calls_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::coll<Counter>(
    {.name = "@NAME@", .version = "0.1", .description = "Counts collectives", .parameters = parameters}))
