// The central barrier: all report to rank 0, which then releases all. Two rounds, and P-1 signals in each.
#include <tenon/mca/barrier.hpp>

#include <cstdint>

namespace tenon::central {
namespace {

// Flag r of rank 0 is rank r's arrival. Flag 0 of any other rank is its release.
class Barrier {
public:
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        // When ranks take turns on their CPUs, each round of another barrier can cost a trip through the kernel's run
        // queue. Here only rank 0 has to run between arriving and leaving.
        const bool takes_turns = shape.crowded != 0 && shape.nodes == 1 && shape.ranks > 32;
        return {.priority = takes_turns ? 60 : 10, .flag_count = static_cast<std::uint32_t>(shape.ranks)};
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
