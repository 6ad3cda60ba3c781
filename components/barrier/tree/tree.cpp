// The k-ary tree barrier: arrivals combine on their way up to rank 0, and the release spreads back down. It takes twice
// the tree's height in rounds, and sends the fewest signals of any: 2(P-1) in all.
#include <tenon/mca/barrier.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace tenon::tree {
namespace {

constexpr std::array parameters = {
    tenon_parameter{.name = "radix",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = TENON_PARAMETER_UNIFORM | TENON_PARAMETER_TUNABLE,
                    .default_value = "4",
                    .minimum = "1",
                    .maximum = "64",
                    .help = "Children of each rank in the tree."},
};

int radix_of(mca::Host host) { return static_cast<int>(host.parameter("radix").integer); }

// The children of rank r are r * radix + 1 and onwards. Flag 0 is the release, and flag i the arrival of child i.
class Barrier {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& /*shape*/) {
        return {.priority = 20, .flag_count = static_cast<std::uint32_t>(radix_of(host)) + 1};
    }

    Barrier(mca::Host host, mca::Team team)
        : team_(team),
          radix_(radix_of(host)),
          children_(std::clamp(team.size() - 1 - team.rank() * radix_, 0, radix_)) {}

    bool start(std::uint64_t number) {
        number_ = number;
        arrived_ = 0;
        has_reported_ = false;
        return test();
    }

    bool test() {
        for (; arrived_ < children_; ++arrived_) {
            if (team_.read(static_cast<std::uint32_t>(arrived_) + 1) < number_) return false;
        }
        if (const int rank = team_.rank(); rank != 0) {
            if (!std::exchange(has_reported_, true))
                team_.signal((rank - 1) / radix_, static_cast<std::uint32_t>((rank - 1) % radix_) + 1, number_);
            if (team_.read(0) < number_) return false;
        }
        for (int child = 1; child <= children_; ++child) team_.signal(team_.rank() * radix_ + child, 0, number_);
        return true;
    }

    /// The way up counts as one round, and the way down as another.
    [[nodiscard]] std::uint32_t round() const noexcept { return has_reported_ ? 2 : 1; }

private:
    mca::Team team_;
    int radix_;
    int children_;
    std::uint64_t number_ = 0;
    int arrived_ = 0;
    bool has_reported_ = false;
};

}  // namespace
}  // namespace tenon::tree

TENON_EXPORT_COMPONENT(tenon::mca::barrier<tenon::tree::Barrier>({
    .name = "tree",
    .version = PACKAGE_VERSION,
    .description = "Up and down a k-ary tree, with the fewest signals",
    .parameters = tenon::tree::parameters,
}))
