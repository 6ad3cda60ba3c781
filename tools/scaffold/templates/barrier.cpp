// A dissemination barrier: in round k, each rank signals rank + 2^k, modulo the team's size. <tenon/mca/barrier.h> has
// the contract of each method.
#include <tenon/mca/barrier.hpp>

#include <array>
#include <bit>
#include <cstdint>

namespace {

using tenon::mca::Host;

constexpr std::array parameters = {
    tenon_parameter{.name = "priority",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM,
                    .default_value = "0",
                    .minimum = "0",
                    .maximum = "1000",
                    .help = "The highest is chosen, unless a list names one."},
};

class Barrier {
public:
    static tenon::mca::Offer query(Host host, const tenon_team_shape& shape) {
        return {.priority = static_cast<int>(host.parameter("priority").integer), .flag_count = rounds_for(shape)};
    }

    Barrier(Host /*host*/, tenon::mca::Team team) : team_(team), rounds_(rounds_for(team.shape())) {}

    bool start(std::uint64_t number) {
        number_ = number;
        begin_round(0);
        return test();
    }

    bool test() {
        while (round_ < rounds_ && team_.read(round_) >= number_) begin_round(round_ + 1);
        return round_ == rounds_;
    }

private:
    static std::uint32_t rounds_for(const tenon_team_shape& shape) {
        return static_cast<std::uint32_t>(std::bit_width(static_cast<unsigned>(shape.ranks - 1)));
    }

    void begin_round(std::uint32_t round) {
        round_ = round;
        if (round < rounds_) team_.signal(team_.wrap(team_.rank() + (1 << round)), round, number_);
    }

    tenon::mca::Team team_;
    std::uint32_t rounds_;
    std::uint32_t round_ = 0;  // the current round, and the index of the flag that it waits for
    std::uint64_t number_ = 0;
};

}  // namespace

TENON_EXPORT_COMPONENT(tenon::mca::barrier<Barrier>({
    .name = "@NAME@",
    .version = "0.1",
    .description = "A dissemination barrier",
    .parameters = parameters,
}))
