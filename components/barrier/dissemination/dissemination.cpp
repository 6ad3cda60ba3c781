// The n-way dissemination barrier: ceil(log base radix+1 of P) rounds, and up to `radix` signals per rank in each.
#include "components/barrier/dissemination/schedule.hpp"
#include "utils/shared_access.hpp"

#include <tenon/mca/barrier.hpp>

#include <array>
#include <cstdint>
#include <vector>

namespace tenon::dissemination {
namespace {

constexpr std::array parameters = {
    tenon_parameter{
        .name = "radix",
        .type = TENON_PARAMETER_INTEGER,
        .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
        .minimum = "1",
        .maximum = "64",
        .help = "Peers signalled per round. More of them make fewer rounds. If unset, it suits the team's shape."},
};

int radix_for(mca::Host host, const tenon_team_shape& shape) {
    if (const tenon_value radix = host.parameter("radix"); radix.is_set != 0) return static_cast<int>(radix.integer);
    // On an oversubscribed node each round can cost a context switch, so a large radix keeps the rounds few.
    if (shape.crowded != 0 && shape.nodes == 1) return 31;
    // Sending a signal takes a small part of its latency, so several signals in one round overlap.
    return 3;
}

// Odd and even barriers use separate flags. When one barrier is complete, no rank is reading the flags of the next, so
// this rank can prefetch the first flag that it will write there.
class Barrier {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& shape) {
        return {.priority = 50, .flag_count = static_cast<std::uint32_t>(2 * steps_of(host, 0, shape).size())};
    }

    Barrier(mca::Host host, mca::Team team) : team_(team), steps_(steps_of(host, team.rank(), team.shape())) {}

    bool start(std::uint64_t number) {
        if (number == 1 && team_.shape().mapped != 0 && !steps_.empty()) [[unlikely]]
            first_target_ = team_.flags_of(steps_.front().target);
        number_ = number;
        signalled_ = 0;
        received_ = 0;
        return test();
    }

    bool test() {
        const auto parity = static_cast<std::uint32_t>(number_ % 2);
        for (; received_ < steps_.size(); ++received_) {
            for (; signalled_ < steps_[received_].end_of_round; ++signalled_) {
                team_.signal(steps_[signalled_].target, 2 * signalled_ + parity, number_);
            }
            if (team_.read(2 * received_ + parity) < number_) return false;
        }
        if (first_target_ != nullptr) utils::prefetch_for_writing(first_target_ + 1 - parity);
        return true;
    }

    [[nodiscard]] std::uint32_t round() const noexcept {
        std::uint32_t round = 1;
        for (std::uint32_t step = 0; step < received_; ++step) round += steps_[step].end_of_round == step + 1 ? 1U : 0U;
        return round;
    }

private:
    /// One signal of the schedule. Step k sets flag 2k (even barriers) or 2k + 1 (odd ones) of its target, and waits
    /// for the flag of the same number on this rank.
    struct Step {
        int target;
        std::uint32_t end_of_round;  ///< the index of the first step of the next round
    };

    static std::vector<Step> steps_of(mca::Host host, int rank, const tenon_team_shape& shape) {
        std::vector<Step> steps;
        for (const std::vector<int>& round : schedule(shape.ranks, radix_for(host, shape))) {
            const auto end = static_cast<std::uint32_t>(steps.size() + round.size());
            for (const int distance : round) steps.push_back({(rank + distance) % shape.ranks, end});
        }
        return steps;
    }

    mca::Team team_;
    std::vector<Step> steps_;
    const tenon_flag* first_target_ = nullptr;
    std::uint64_t number_ = 0;
    std::uint32_t signalled_ = 0;
    std::uint32_t received_ = 0;
};

}  // namespace
}  // namespace tenon::dissemination

TENON_EXPORT_COMPONENT(tenon::mca::barrier<tenon::dissemination::Barrier>({
    .name = "dissemination",
    .version = PACKAGE_VERSION,
    .description = "Logarithmic rounds, with no rank that all others wait for",
    .parameters = tenon::dissemination::parameters,
}))
