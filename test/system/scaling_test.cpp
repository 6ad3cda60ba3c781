// How the control traffic of the busiest rank grows with the job. test/programs/traffic.cpp counts it.
#include "test/support/command.hpp"

#include <array>
#include <map>
#include <sstream>

namespace tenon::test {
namespace {

class Scaling : public CommandTest {
protected:
    using Counts = std::array<double, 5>;
    using Phases = std::map<std::string, Counts>;

    static constexpr std::array columns = {"packets", "bytes of packets", "PMIx keys", "bytes of keys", "fences"};

    [[nodiscard]] Phases count(int ranks) const {
        const Words options = {"--mca", "mca_component_path", built::modules, "--mca", "transport", "counted"};
        const Result result = run(job(ranks, options) + Words{built::tests + "/traffic"});
        EXPECT_THAT(result, exits(0, testing::_, testing::_));
        Phases phases;
        std::istringstream words(result.output);
        for (std::string name; words >> name;) {
            for (double& one : phases[name]) words >> one;
        }
        return phases;
    }

    static void expect_growth(const Phases& small, const Phases& large, const std::string& phase, double factor) {
        EXPECT_GT(small.at(phase)[0], 0) << phase;
        for (std::size_t column = 0; column < columns.size(); ++column) {
            EXPECT_LE(large.at(phase).at(column), factor * small.at(phase).at(column))
                << columns.at(column) << " of " << phase;
        }
    }
};

TEST_F(Scaling, NoRanksControlTrafficGrowsFasterThanALogarithmOrItsSquare) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer makes a job of 64 ranks too large";
    const Phases of_4 = count(4);
    const Phases of_16 = count(16);
    const Phases of_64 = count(64);
    // From 16 to 64 ranks, log P grows by half. The rest is a margin for the levels of a tree, which differ in cost.
    for (const char* phase : {"start-up", "allocation", "subset-of-two", "named"})
        expect_growth(of_16, of_64, phase, 1.7);
    // From 4 to 64 ranks, log² P grows ninefold. The sort of a large split costs up to twice as much for each unit of
    // that as the allgather of a small one.
    for (const char* phase : {"split-singles", "split-pairs", "split-most-out", "split-reversed"})
        expect_growth(of_4, of_64, phase, 2 * 9);
}

}  // namespace
}  // namespace tenon::test
