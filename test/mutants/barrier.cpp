// A correct barrier with bugs that can be switched on. Arrivals go up a k-ary tree, and the release comes back down.
// Flag 0 is the release, and flag i the arrival of child i.
#include "test/mutants/bug.hpp"

#include <tenon/mca/barrier.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <thread>
#include <utility>

namespace tenon::test {
namespace {

const std::array parameters = {
    tenon_parameter{.name = "radix",
                    .type = TENON_PARAMETER_INTEGER,
                    .flags = has_bug("radix_not_uniform") ? 0 : std::uint32_t{TENON_PARAMETER_UNIFORM},
                    .default_value = "3",
                    .minimum = "1",
                    .maximum = "32",
                    .help = "Children of each rank in the tree."}};

int radix_of(mca::Host host) { return static_cast<int>(host.parameter("radix").integer); }

class Barrier {
public:
    static mca::Offer query(mca::Host host, const tenon_team_shape& /*shape*/) {
        const int spare = has_bug("flags_by_rank") ? host.job().rank : 0;
        return {.flag_count = static_cast<std::uint32_t>(radix_of(host) + 1 + spare)};
    }

    Barrier(mca::Host host, mca::Team team)
        : team_(team),
          radix_(radix_of(host)),
          children_(std::clamp(team.size() - 1 - team.rank() * radix_, 0, radix_)) {
        static std::array<std::uint64_t, 4096> by_job_rank;
        if (has_bug("teams_share_number")) number_ = &by_job_rank.at(static_cast<std::size_t>(host.job().rank));
        if (has_bug("leaks_descriptor")) std::ignore = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    Barrier(const Barrier&) = delete;
    Barrier& operator=(const Barrier&) = delete;
    ~Barrier() = default;

    bool start(std::uint64_t number) {
        if (has_bug("bound_to_a_thread") && std::this_thread::get_id() != creator_)
            throw std::runtime_error("its queue belongs to another thread");
        *number_ = has_bug("number_has_8_bits")    ? number % 256
                   : has_bug("number_has_16_bits") ? number % 65536
                                                   : number;
        arrived_ = 0;
        has_reported_ = false;
        if (has_bug("rounds_never_start_again")) first_round_ += 2;
        return test();
    }

    bool test() {
        for (; arrived_ < awaited_children(); ++arrived_) {
            if (!is_raised(arrived_ + 1)) return false;
        }
        if (const int rank = team_.rank(); rank != 0) {
            const int flag = has_bug("children_share_a_flag") && rank % radix_ == 0 ? 1 : (rank - 1) % radix_ + 1;
            if (!std::exchange(has_reported_, true)) signal((rank - 1) / radix_, flag);
            const bool leaves = has_bug("guest_leaf_leaves_at_once") && team_.shape().guest != 0 && children_ == 0;
            if (!is_raised(0) && !leaves) return false;
        }
        for (int child = 1; child <= children_; ++child) signal(team_.rank() * radix_ + child, 0);
        return true;
    }

    bool wait() { return test() || (has_bug("wait_gives_up") && has_reported_ && children_ == 0); }

    void cancel() const {
        if (has_bug("cancel_crashes")) std::abort();
    }

    [[nodiscard]] std::uint32_t round() const noexcept { return first_round_ + (has_reported_ ? 1U : 0U); }

private:
    [[nodiscard]] int awaited_children() const {
        if (has_bug("awaits_at_most_8")) return std::min(children_, 8);
        if (has_bug("forgets_ranks_from_256") && team_.rank() * radix_ >= 255) return 0;
        if (has_bug("forgets_only_child") && children_ == 1 && team_.size() > 9) return 0;
        if (has_bug("crowded_skips_last_child") && team_.shape().crowded != 0) return children_ - 1;
        return children_;
    }

    [[nodiscard]] bool is_raised(int flag) const {
        const std::uint64_t lag = has_bug("first_barrier_is_open") && *number_ == 1 ? 1 : 0;
        return team_.read(static_cast<std::uint32_t>(flag)) + lag >= *number_;
    }

    void signal(int rank, int flag) const {
        if (has_bug("stores_without_waking") && team_.shape().mapped != 0)
            return __atomic_store_n(&const_cast<tenon_flag*>(team_.flags_of(rank))[flag].value, *number_,
                                    __ATOMIC_RELEASE);
        try {
            team_.signal(rank, static_cast<std::uint32_t>(flag), *number_);
        } catch (const mca::HostFailure&) {
            if (!has_bug("ignores_failed_signal")) throw;
        }
    }

    mca::Team team_;
    int radix_;
    int children_;
    std::thread::id creator_ = std::this_thread::get_id();
    std::uint64_t own_number_ = 0;
    std::uint64_t* number_ = &own_number_;
    int arrived_ = 0;
    bool has_reported_ = false;
    std::uint32_t first_round_ = has_bug("rounds_from_0") ? 0 : 1;
};

}  // namespace
}  // namespace tenon::test

TENON_EXPORT_COMPONENT(tenon::mca::barrier<tenon::test::Barrier>({.name = "mutant",
                                                                  .version = "1",
                                                                  .description = "A tree, with bugs on demand",
                                                                  .parameters = tenon::test::parameters}))
