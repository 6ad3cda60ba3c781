// The central barrier: every rank signals rank 0, which then releases them all. It takes two rounds of P-1 signals.
#include <tenon/mca/barrier.hpp>

#include <cstdint>

namespace tenon::central {
namespace {

// Rank r signals its arrival in flag r of rank 0. Rank 0 releases each other rank through that rank's flag 0.
class Barrier {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        // On an oversubscribed node, each round of another barrier can cost a context switch for every rank. In this
        // one, only rank 0 has to run between its arrival and its release.
        const bool is_oversubscribed = shape.crowded != 0 && shape.nodes == 1 && shape.ranks > 32;
        return {.priority = is_oversubscribed ? 60 : 10, .flag_count = static_cast<std::uint32_t>(shape.ranks)};
    }

    Barrier(mca::Host /*host*/, mca::Team team) : team_(team) {}

    bool start(std::uint64_t number) {
        number_ = number;
        arrived_ = 1;
        if (team_.rank() != 0) team_.signal(0, static_cast<std::uint32_t>(team_.rank()), number);
        return test();
    }

    bool test() {
        if (team_.rank() != 0) return team_.read(0) >= number_;
        for (; arrived_ < team_.size(); ++arrived_) {
            if (team_.read(static_cast<std::uint32_t>(arrived_)) < number_) return false;
        }
        for (int rank = 1; rank < team_.size(); ++rank) team_.signal(rank, 0, number_);
        return true;
    }

    [[nodiscard]] std::uint32_t round() const noexcept { return team_.rank() == 0 ? 1 : 2; }

private:
    mca::Team team_;
    std::uint64_t number_ = 0;
    int arrived_ = 0;
};

}  // namespace
}  // namespace tenon::central

TENON_EXPORT_COMPONENT(tenon::mca::barrier<tenon::central::Barrier>({
    .name = "central",
    .version = PACKAGE_VERSION,
    .description = "All ranks report to rank 0, which releases them",
}))
