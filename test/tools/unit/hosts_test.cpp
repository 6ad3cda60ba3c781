#include "tools/run/hosts.hpp"
#include "test/support/expectations.hpp"
#include "tools/run/allocation.hpp"
#include "tools/run/binding.hpp"

#include <tenon/error.hpp>

#include <random>

namespace tenon::tools {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Hostfile, EveryUsualFormGivesTheSameHosts) {
    for (const std::string_view text :
         {"a slots=2\nb.c slots=3\n"sv, "a:2\nb.c:3"sv, "\xEF\xBB\xBF# ours\r\n\r\n a\tslots = 2 # x\r\nb.c : 3\r\n"sv,
          "a 2\rb.c\u00A0cpu=3\r"sv, "a SLOTS=2\nb.c count=3\n"sv,
          "\xFF\xFE"
          "a\0:\0"
          "2\0\n\0b\0.\0c\0:\0"
          "3\0"sv})
        EXPECT_THAT(parse_hostfile(text, "f").entries, ElementsAre(HostEntry{"a", 2}, HostEntry{"b.c", 3})) << text;
    EXPECT_THAT(parse_hostfile("a max-slots=3\nb slots=1 max_slots=2\nc\n[::1]:2\n::1", "f").entries,
                ElementsAre(HostEntry{"a", 3, 3}, HostEntry{"b", 1, 2}, HostEntry{"c"}, HostEntry{"localhost", 2},
                            HostEntry{"localhost"}));
}

TEST(Hostfile, AFaultIsNamedWithItsLine) {
    for (const auto& [line, why] :
         std::vector<std::pair<std::string, std::string>>{{"b slots=two", "'two' is not a number"},
                                                          {"b:0", "'0' is not a number"},
                                                          {"b:2 slots=2", "twice"},
                                                          {"b c", "a line of its own"},
                                                          {"b,c", "a line of its own"},
                                                          {"b slot=2", "'slot=2'"},
                                                          {"b:2:ifhn=b-ib", "transport_if_include"},
                                                          {"b slots=4 max_slots=2", "max_slots"},
                                                          {"-oProxyCommand", "not HOST"},
                                                          {"b;c", "not HOST"},
                                                          {"[fe80::1]", "IPv6"}}) {
        EXPECT_THAT([&text = line] { parse_hostfile("a\n" + text, "f"); },
                    ThrowsMessage<UsageError>(AllOf(HasSubstr("in line 2"), HasSubstr(why))));
    }
    EXPECT_THAT([] { parse_hostfile("# none\n", "f"); }, ThrowsMessage<UsageError>(HasSubstr("names no host")));
}

TEST(Hosts, SlotsFillInOrderAndTheOtherHostsShareTheRest) {
    EXPECT_THAT(place_on_hosts(parse_hosts("a:4,b:4"), 5, {}), ElementsAre(Host{"a", 4}, Host{"b", 1}));
    EXPECT_THAT(place_on_hosts(parse_hosts("a,b:2,c"), 7, {}), ElementsAre(Host{"a", 3}, Host{"b", 2}, Host{"c", 2}));
    EXPECT_THAT(place_on_hosts(parse_hosts("a,a,b,b"), 2, {}), ElementsAre(Host{"a", 2}));
    EXPECT_THAT(place_on_hosts(parse_hosts("a,b,c"), 3, {.per_node = 2}), ElementsAre(Host{"a", 2}, Host{"b", 1}));
    EXPECT_THAT(place_on_hosts(parse_hostfile("a slots=1 max_slots=2\nb:2", "f"), 9, {}),
                ElementsAre(Host{"a", 2}, Host{"b", 7}));
}

TEST(Hosts, AnyListGetsAllRanksAndNoHostExceedsItsSlotsWhileAnotherHasRoom) {
    std::mt19937 random(1);  // NOLINT(*-random-generator-seed,cert-*): the cases must repeat
    const auto up_to = [&](int most) { return std::uniform_int_distribution(1, most)(random); };
    for (int trial = 0; trial < 500; ++trial) {
        HostList list{"a file", {}, true};
        std::map<std::string, int> slots;
        int total = 0;
        for (int left = up_to(6); left > 0; --left) {
            const HostEntry& entry = list.entries.emplace_back(HostEntry{std::to_string(up_to(4)), up_to(5)});
            slots[entry.name] += entry.slots;
            total += entry.slots;
        }
        const int ranks = up_to(2 * total);
        std::map<std::string, int> placed;
        int sum = 0;
        for (const Host& host : place_on_hosts(list, ranks, {up_to(2) == 1 ? MapBy::slot : MapBy::node})) {
            placed[host.name] += host.ranks;
            sum += host.ranks;
        }
        ASSERT_EQ(sum, ranks);
        for (const auto& [name, count] : slots)
            ASSERT_TRUE(ranks <= total ? placed[name] <= count : placed[name] >= count) << trial;
    }
}

TEST(Hosts, SlurmsCountsAreExpanded) {
    EXPECT_THAT(parse_slurm_counts("2(x3),1"), ElementsAre(2, 2, 2, 1));
    EXPECT_THAT(parse_slurm_counts("2(x"), testing::IsEmpty());
}

TEST(Binding, PackagesAndNumaDomainsTakeTurns) {
    const auto cpus = [](int ranks, Binding binding, MapBy unit) {
        std::vector<std::string> lists;
        for (const base::CpuSet& set :
             bind_ranks(ranks, binding, unit, base::Machine(0xff, "package:2 numa:2 core:2 pu:1")))
            lists.push_back(base::describe(set));
        return lists;
    };
    EXPECT_THAT(cpus(3, Binding::package, MapBy::slot), ElementsAre("0-3", "4-7", "0-3"));
    EXPECT_THAT(cpus(3, Binding::numa, MapBy::slot), ElementsAre("0-1", "2-3", "4-5"));
    EXPECT_THAT(cpus(3, Binding::core, MapBy::package), ElementsAre("0", "4", "1"));
    EXPECT_THAT(cpus(3, Binding::share, MapBy::package), ElementsAre("0-1", "4-7", "2-3"));
    EXPECT_THAT(cpus(1, Binding::none, MapBy::package), ElementsAre("0-7"));
}

}  // namespace
}  // namespace tenon::tools
