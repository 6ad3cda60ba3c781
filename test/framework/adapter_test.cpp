#include "framework/barrier/barrier.hpp"
#include "framework/host.hpp"
#include "test/support/expectations.hpp"

#include <tenon/mca/barrier.hpp>

namespace tenon::framework {
namespace {

struct Bare {
    static mca::Offer query(mca::Host /*host*/, const tenon_team_shape& shape) {
        if (shape.ranks > 8) throw mca::Declined("too many ranks");
        return {.priority = 3, .flag_count = 1};
    }
    Bare(mca::Host host, mca::Team team) {
        if (team.rank() == 1) std::ignore = host.parameter("missing");
    }
    static bool start(std::uint64_t number) {
        if (number == 2) throw std::runtime_error("the card is on fire");
        if (number == 3) throw std::bad_alloc();
        if (number == 4) throw number;
        return false;
    }
    static bool test() { return true; }
};

struct WithFastPath : Bare {
    using Bare::Bare;
    static bool wait() { return true; }
    static bool wait(int patience) { return patience > 0; }
};

class Adapter : public testing::Test {
protected:
    const params::Registry registry{{}, ""};
    const Host host{"barrier_bare", registry};
    const tenon_barrier_table& table = mca::barrier_table<Bare>;
    tenon_team team{};
    void* instance = nullptr;
};

TEST_F(Adapter, AnOptionalEntryIsPresentExactlyWhenTheClassHasTheMethod) {
    EXPECT_THAT(Table(barrier_framework(), table.header).present(), testing::IsEmpty());
    EXPECT_THAT(Table(barrier_framework(), mca::barrier_table<WithFastPath>.header).present(),
                testing::ElementsAre("wait"));
}

TEST_F(Adapter, AQueryAnswersOrDeclinesWithItsReason) {
    tenon_team_offer offer{.struct_size = sizeof offer};
    tenon_team_shape shape{
        .struct_size = sizeof shape, .ranks = 8, .nodes = 1, .ranks_per_node = 8, .crowded = 0, .mapped = 1};
    EXPECT_EQ(table.query(host.table(), &shape, &offer), TENON_OK);
    EXPECT_EQ(offer.priority, 3);
    shape.ranks = 9;
    EXPECT_EQ(table.query(host.table(), &shape, &offer), TENON_DECLINED);
    EXPECT_EQ(take_reason(), "too many ranks");
}

TEST_F(Adapter, ExceptionsStopAtTheBoundaryAndKeepTheirMessage) {
    ASSERT_EQ(table.create(host.table(), &team, &instance), TENON_OK);
    EXPECT_EQ(table.start(instance, 1), TENON_PENDING);
    EXPECT_EQ(table.start(instance, 2), TENON_ERROR);
    EXPECT_EQ(take_reason(), "the card is on fire");
    EXPECT_EQ(table.start(instance, 3), TENON_NO_MEMORY);
    EXPECT_EQ(table.start(instance, 4), TENON_ERROR);
    EXPECT_EQ(table.test(instance), TENON_OK);
    table.destroy(instance);
}

TEST_F(Adapter, AHostServiceThatFailsGivesItsOwnReason) {
    team.rank = 1;
    EXPECT_EQ(table.create(host.table(), &team, &instance), TENON_ERROR);
    EXPECT_THAT(take_reason(), test::says("unknown parameter 'missing'"));
}

}  // namespace
}  // namespace tenon::framework
